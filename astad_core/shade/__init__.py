"""SHADE: style hallucination and its two consistency losses."""
