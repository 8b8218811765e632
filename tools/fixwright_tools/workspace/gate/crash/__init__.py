"""The proof for a crash: a failing test during which the exception passes through its function.

`observer` runs the deciding tests once more with a probe in the source, `sightings` reads what the
probe wrote, and `verdict` is a pure function of that and of the `handlers` that a change adds.
"""

from fixwright_tools.workspace.gate.crash.proof import check_crash, look_for
from fixwright_tools.workspace.gate.crash.verdict import CrashVerdict

__all__ = ["CrashVerdict", "check_crash", "look_for"]
