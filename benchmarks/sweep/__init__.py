"""Every feature through each interface, beside plain NumPy, SciPy and scikit-learn."""
