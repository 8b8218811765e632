"""Repairs a defect with no model: locate it by coverage, try small edits, keep what passes."""

from fixwright_tools.workspace.search.engine import search_for_repair

__all__ = ["search_for_repair"]
