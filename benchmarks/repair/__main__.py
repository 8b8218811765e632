import sys
from pathlib import Path

if not __package__:  # run as a folder, which Python then puts on the path in the checkout's place
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from benchmarks.repair.cli import main

sys.exit(main())
