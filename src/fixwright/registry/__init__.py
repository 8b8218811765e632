"""The one component whose address the others are given."""
