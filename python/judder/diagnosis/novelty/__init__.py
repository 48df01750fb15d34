"""Detection of signals that belong to no trained class."""
