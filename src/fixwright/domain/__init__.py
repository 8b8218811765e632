"""Records and the decisions made from them. Nothing here does I/O."""
