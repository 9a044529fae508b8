"""Stage I: infer the label map of a real photo from labelled synthetic frames."""
