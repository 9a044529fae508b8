"""Restyling a whole dataset into a folder that knows what is done, missing, failed and stale."""
