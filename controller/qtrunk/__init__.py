"""The controller and the `qtrunk` command."""
