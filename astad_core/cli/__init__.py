"""The `astad` command."""
