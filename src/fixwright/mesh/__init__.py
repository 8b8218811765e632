"""How components are declared, hosted, found, called and traced."""
