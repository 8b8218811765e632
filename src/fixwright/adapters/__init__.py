"""The edges: git, the forge, signatures and the files that people write."""
