"""The `qtrunk` command: one module for each subcommand."""
