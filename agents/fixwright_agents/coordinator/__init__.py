"""Turns observations into cases, and sees each case to its outcome."""
