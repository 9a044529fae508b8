"""Segmenters, their training and their evaluation."""
