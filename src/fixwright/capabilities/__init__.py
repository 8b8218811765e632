"""The wire contract: what components ask of each other, and what comes back."""
