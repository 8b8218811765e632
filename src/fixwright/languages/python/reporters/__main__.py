"""`python -m fixwright_reporter SCRIPT`, or `-m MODULE`: runs it, and reports on its tests."""

from .for_unittest import main

main()
