"""What a project says about itself, read without running it, for toolchains and runners alike."""
