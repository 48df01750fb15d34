"""Bearing faults from fault frequencies, without training."""
