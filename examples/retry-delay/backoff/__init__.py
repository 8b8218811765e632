"""How long a client waits between tries."""
