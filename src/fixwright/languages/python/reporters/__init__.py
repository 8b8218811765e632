"""What the gate puts in the sandbox, as `fixwright_reporter`, to learn each test's result.

The host reads these files and never imports them. They run on the project's Python, from 3.8.
Each event is a line of JSON, written when it happens, so a run that dies still says how far it
came. JUnit XML would lose that, and the tests' ids too.
"""
