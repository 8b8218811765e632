"""Programs that are copied into the sandbox. They may import only the standard library."""
