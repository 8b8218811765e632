"""The retail order service."""
