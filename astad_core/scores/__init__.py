"""Named figures for a frame or a set of frames."""
