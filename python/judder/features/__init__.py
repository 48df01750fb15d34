"""Features of windows: time on the last axis, any leading axes, float32 results.

`spectrum`, `stft` and `views` run on the device that holds the windows, unless `device` is given.
"""

from judder.features.band_features import views
from judder.features.envelope import EnvelopeSpectra, envelope_orders, envelope_spectra
from judder.features.spectra import spectrum, stft

__all__ = ["EnvelopeSpectra", "envelope_orders", "envelope_spectra", "spectrum", "stft", "views"]
