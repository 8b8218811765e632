"""Gives a signed verdict on one verified candidate."""
