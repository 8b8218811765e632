"""Opens a draft pull request, and only for a candidate with both proofs."""
