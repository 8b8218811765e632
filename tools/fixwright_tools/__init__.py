"""Tools enforce and act. None of them chooses what happens next."""
