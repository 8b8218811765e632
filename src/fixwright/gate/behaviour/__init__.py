"""Looks past a verified change's own test, with no model, for what else the change does.

1. `sides` records the calls that the tests make, with the old source and with the new.
2. `variations` changes their arguments, and `sides` makes those calls on both.
3. `cautions` reads the differences, and `mutants` looks for edits that the tests would let by.

Nothing here alters a verdict. It all shares one limit of time, and says what it did not try.
"""

from fixwright.gate.behaviour.examination import Examination, Examined
from fixwright.gate.behaviour.mutants import Mutant

__all__ = ["Examination", "Examined", "Mutant"]
