"""Readings and alarms for live streams."""
