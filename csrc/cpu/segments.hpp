// Narrow lines in the high-resolution spectra of long segments.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

// The columns of a line: its amplitude over its band's limit, its interpolated bin, its amplitude
// and its band. All are 0 if no line exceeds its limit.
enum LineField { kLimitRatio, kFractionalBin, kAmplitude, kBandIndex, kLineFieldCount };

struct SegmentSpectra {
  View<float, 3> band_peaks;  // (n, channels, bands): the largest amplitude in each band
  View<double, 3> lines;      // (n, channels, kLineFieldCount): the line most above its limit
  View<float, 3> low_bins;    // (n, channels, any): the first amplitudes; NaN if samples are lost
};

// `segments` is (n, channels, length), contiguous in time. Each is centred and Hann-tapered, and
// scaled so that a sine reads its amplitude. A sample is lost, and counts as the mean, if it is
// NaN, its magnitude exceeds `max_magnitude`, or it lies in a long run of equal samples. Band b has
// the bins from edges(b) to before edges(b + 1), and `limits` is (channels, bands). A line is a
// band's largest bin, if it is a local maximum and at least `min_prominence` times the median
// amplitude around it.
template <class T>
void measure_segments(View<const T, 3> segments, Vector<const Index> edges,
                      Matrix<const float> limits, float min_prominence, double max_magnitude,
                      const SegmentSpectra& out);

}  // namespace judder::cpu
