"""The e2e-harness command: one module per subcommand."""
