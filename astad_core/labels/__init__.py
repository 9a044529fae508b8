"""Decoding label files into classes, and opening a folder of frames as a dataset."""
