"""Readers and their shelves of books."""
