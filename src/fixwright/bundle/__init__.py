"""Evidence bundles: one case as a folder that anyone can read, and check with no service."""
