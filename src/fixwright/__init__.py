"""The framework: records, wire contract, store, mesh, harness, registry and command line."""
