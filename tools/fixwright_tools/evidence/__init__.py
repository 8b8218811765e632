"""Reads the running service: its feed, its stored records and its release."""
