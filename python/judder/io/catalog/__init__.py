"""Labelled data sets: directories and manifests."""
