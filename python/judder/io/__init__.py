"""Recordings, and the files that hold them."""

from judder.io.catalog.dataset import Dataset, Entry, Skipped, read_dataset
from judder.io.reader import read
from judder.io.recording import Channel, Recording, Unit

__all__ = ["Channel", "Dataset", "Entry", "Recording", "Skipped", "Unit", "read", "read_dataset"]
