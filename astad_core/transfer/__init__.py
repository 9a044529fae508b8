"""Restylers, and what they share: photos, class statistics and strengths."""
