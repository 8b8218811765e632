"""Finds the cause of a defect and proposes a verified candidate."""
