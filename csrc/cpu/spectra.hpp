// Magnitude spectra and spectrograms. Outputs are contiguous along their last axis.
#pragma once

#include "common/spectra.hpp"

namespace judder::cpu {

// out is (windows, bins): the first bins of |rfft|.
void spectrum(Windows windows, Matrix<float> out);

// out is (windows, bins, frames).
void stft(Windows windows, Framing framing, View<float, 3> out);

// Single-threaded versions that fill `out`, starting at window `first`. The first frame begins at
// sample `start`.
void spectrum_part(Windows windows, Index first, Matrix<float> out);
void stft_part(Windows windows, Framing framing, Index first, Index start, View<float, 3> out);

}  // namespace judder::cpu
