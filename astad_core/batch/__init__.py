"""Restyling a dataset in chunks: reading, the output folder, its manifest and its report."""
