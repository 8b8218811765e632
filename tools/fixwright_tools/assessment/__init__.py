"""Keeps decisions, with their facts and a date to recheck them."""
