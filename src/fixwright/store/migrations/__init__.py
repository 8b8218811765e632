"""Alembic's environment. A version file's name starts with its revision number."""
