"""The `fixwright` command."""
