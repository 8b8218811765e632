"""Durable state, on SQLite or PostgreSQL through one code path."""
