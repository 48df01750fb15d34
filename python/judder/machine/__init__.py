"""Descriptions of machines and their components."""
