// Spectral peaks: their prominence, and the harmonic series that they form.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

// Turns each row of `lines` from power into amplitude, sqrt(power · scale) + 1e-7. Its `floor` is
// the median of each `block` bins, interpolated between the blocks' centres, and its `prominence`
// is amplitude over floor in dB, at least 0. `block` is a multiple of 16.
void measure_lines(Matrix<float> lines, Vector<const float> scale, Index block, Matrix<float> floor,
                   Matrix<float> prominence);

// A harmonic series (train) is a peak and its next two harmonics, with at least `min_prominence` dB
// of prominence and the depth `gates(row)`. `whitened` is the best prominence of each bin among the
// whitened rows.
//
// Row k of `trains` starts as zeros, and becomes the deepest train with its peak in bin k: the
// depth, the row, the peak's fractional bin, 1 if it is sharp (each harmonic reaches the gate, and
// beating tones are ruled out), and 1 if it survives whitening.
void find_trains(Matrix<const float> depth, Matrix<const float> floor,
                 Matrix<const float> prominence, Vector<const float> whitened,
                 Vector<const double> gates, double min_prominence, Matrix<double> trains);

}  // namespace judder::cpu
