// The statistics of each channel of each window.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

struct Spread {
  double mean, variance;
};

template <class T>
Spread spread(const T* samples, Index size);

// Central moments are means over time. A NaN or an infinity makes the variance NaN.
enum Moment { kMean, kVariance, kThird, kFourth, kLow, kHigh, kMoments };

// windows is (n, channels, time), contiguous in time; out is (n, channels, kMoments).
template <class T>
void moments(View<const T, 3> windows, View<double, 3> out);

// For the window of `length` samples at each of `starts` in each row of the (rows, channels, time)
// signal: each channel's RMS about its mean, and its number of clipped samples. Both results are
// (rows, starts, channels).
template <class T>
void measure_windows(View<const T, 3> signal, Vector<const Index> starts, Index length,
                     View<double, 3> rms, View<Index, 3> clipped_counts);

// out = (window - mean) * gain(channel), limited so that its sum of squares fits float32.
// A window that is not finite becomes zeros. So does one that is constant, or drops out for an
// eighth of its length, and its variance is given as 0.
template <class T>
void centre(View<const T, 3> windows, Vector<const double> gain, View<float, 3> out,
            Matrix<double> variance);

}  // namespace judder::cpu
