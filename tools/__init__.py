"""Generators of the files that must agree with the nodes: `python -m tools`."""
