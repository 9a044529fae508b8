"""Class-wise restyling of labelled frames (ASTAD) and segmenter training (SHADE), in plain PyTorch."""
