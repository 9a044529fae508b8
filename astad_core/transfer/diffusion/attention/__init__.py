"""Filtered attention from a frame to its reference (Eq. 6-13), without ever building the attention map."""
