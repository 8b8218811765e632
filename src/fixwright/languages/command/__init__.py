"""Any other language, through a command that writes JUnit XML or prints TAP."""
