"""Holds candidates, runs them in a sandbox and signs what it saw."""
