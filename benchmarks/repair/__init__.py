"""How many real bugs `fixwright fix` repairs, and at what cost, as judged by tests it never sees.

`trial` takes one case from its clone to its result, and `judge` decides what counts as a repair.
"""
