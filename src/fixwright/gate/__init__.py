"""The gate: proves, by running it, that a candidate fixes something and breaks nothing.

`scope` and `split` read the change, `scheduler` runs it, and `verdict` judges the runs.
Whatever depends on the project's language is asked through `languages.protocol`.
"""

from fixwright.gate.reproduction import reproduces
from fixwright.gate.verification import refused_unrun, verify

__all__ = ["refused_unrun", "reproduces", "verify"]
