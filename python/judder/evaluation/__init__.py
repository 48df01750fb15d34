"""Cross-validation of a model on recordings: splitters, leakage checks and metrics."""
