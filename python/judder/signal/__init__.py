"""Framing and statistics of recordings."""
