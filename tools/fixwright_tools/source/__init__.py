"""Reads a service's repository, never past the commit that a case is pinned to."""
