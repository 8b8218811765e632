"""Agents decide: each is a prompt, a typed result and an offline policy."""
