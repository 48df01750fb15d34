"""The Diagnoser: training, inference, novelty detection and model files."""
