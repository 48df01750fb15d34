#include "cpu/segments.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "cpu/fft.hpp"
#include "cpu/moments.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

// The median around bin k covers max(kMinRadius, k / kBinsPerRadius) bins on each side: a line
// widens in proportion to its frequency when the speed varies.
constexpr Index kMinRadius = 16, kBinsPerRadius = 25;

struct SegmentPlan {
  RealFft fft;
  Aligned<float> taper, buffer;

  explicit SegmentPlan(Index length) : fft(length), taper(length), buffer(length) {
    const auto size = static_cast<double>(length);
    for (Index t = 0; t < length; ++t) {
      const double sine = std::sin(std::numbers::pi * (static_cast<double>(t) + 0.5) / size);
      taper[t] = static_cast<float>(4 * sine * sine / size);
    }
  }
};

// Calls visit(start, end) for each run of equal samples that is long enough to imitate a line.
template <class T, class Visit>
void for_each_constant_run(const T* samples, Index length, Visit visit) {
  const Index step = std::max<Index>(length / 128, 32);
  for (Index t = 0; t + 2 * step < length; t += step) {
    const auto differs = [value = samples[t]](T sample) { return sample != value; };
    if (differs(samples[t + step])) continue;
    const Index end = std::find_if(samples + t, samples + length, differs) - samples;
    if (end - t < 2 * step) continue;
    Index start = t;
    while (start > 0 && !differs(samples[start - 1])) --start;
    visit(start, end);
    t = end - step;
  }
}

// Fills plan.buffer with the centred and tapered samples. Returns whether none was lost.
template <class T>
bool taper_segment(const T* samples, Index length, double max_magnitude, SegmentPlan& plan) {
  float* out = plan.buffer.data();
  const float* taper = plan.taper.data();
  const auto [mean, variance] = spread(samples, length);
  bool is_complete = std::abs(mean) + std::sqrt(variance) <= max_magnitude;
  for_each_constant_run(samples, length, [&](Index, Index) { is_complete = false; });
  if (is_complete) {
    const auto offset = static_cast<T>(mean);
    for (Index t = 0; t < length; ++t) out[t] = static_cast<float>(samples[t] - offset) * taper[t];
    return true;
  }
  std::vector<char> is_valid(length);
  for (Index t = 0; t < length; ++t) is_valid[t] = std::abs(samples[t]) <= max_magnitude;
  for_each_constant_run(samples, length, [&](Index start, Index end) {
    std::fill(is_valid.begin() + start, is_valid.begin() + end, false);
  });
  double sum = 0, valid_count = 0;
  for (Index t = 0; t < length; ++t)
    if (is_valid[t]) {
      sum += samples[t];
      ++valid_count;
    }
  for (Index t = 0; t < length; ++t)
    out[t] = is_valid[t] ? static_cast<float>(samples[t] - sum / valid_count) * taper[t] : 0;
  return false;
}

float find_maximum(const float* values, Index count) {
  if (count < kWidth) return count ? *std::max_element(values, values + count) : 0;
  Floats maxima = Floats::load_unaligned(values + count - kWidth);
  for (Index i = 0; i + kWidth < count; i += kWidth)
    maxima = xsimd::max(maxima, Floats::load_unaligned(values + i));
  return xsimd::reduce_max(maxima);
}

bool is_line(const float* amplitudes, Index bin_count, Index bin, float min_prominence) {
  const float peak = amplitudes[bin];
  if (peak < amplitudes[bin - 1] || peak < amplitudes[bin + 1]) return false;
  const Index radius = std::max(kMinRadius, bin / kBinsPerRadius);
  const Index first = std::max<Index>(1, bin - radius), end = std::min(bin_count, bin + radius + 1);
  const float max_median = peak / min_prominence;
  int below_count = 0;
  for (Index k = first; k < end; ++k) below_count += amplitudes[k] < max_median;
  return 2 * below_count > end - first;
}

}  // namespace

template <class T>
void measure_segments(View<const T, 3> segments, Vector<const Index> edges,
                      Matrix<const float> limits, float min_prominence, double max_magnitude,
                      const SegmentSpectra& out) {
  const Index channel_count = segments.shape[1], length = segments.shape[2];
  const Index task_count = segments.shape[0] * channel_count, bin_count = length / 2;
  parallel_for(task_count, 40.0 * static_cast<double>(task_count * length), [&](Index task) {
    const Index i = task / channel_count, channel = task % channel_count;
    const auto plan = cached<SegmentPlan>(length);
    const bool is_complete = taper_segment(&segments(i, channel), length, max_magnitude, *plan);
    float* amplitudes = plan->buffer.data();
    plan->fft.magnitudes(amplitudes, bin_count, amplitudes, amplitudes);
    amplitudes[0] = 0;  // after centring, it holds only leakage from bin 1
    for (Index k = 0; k < out.low_bins.shape[2]; ++k)
      out.low_bins(i, channel, k) = is_complete ? amplitudes[k] : NAN;

    double* line = &out.lines(i, channel);
    std::fill_n(line, kLineFieldCount, 0);
    for (Index band = 0; band < limits.shape[1]; ++band) {
      const float* first = amplitudes + edges(band);
      const Index width = edges(band + 1) - edges(band);
      const float peak = out.band_peaks(i, channel, band) = find_maximum(first, width);
      const double ratio = static_cast<double>(peak) / limits(channel, band);
      if (!(ratio > std::max(1.0, line[kLimitRatio]))) continue;
      const Index bin = std::find(first, first + width, peak) - amplitudes;
      if (!is_line(amplitudes, bin_count, bin, min_prominence)) continue;
      // This interpolation is exact for one sine under a Hann taper.
      const double below = amplitudes[bin - 1], above = amplitudes[bin + 1];
      line[kFractionalBin] =
          static_cast<double>(bin) + 2 * (above - below) / (below + 2 * peak + above);
      line[kLimitRatio] = ratio;
      line[kAmplitude] = peak;
      line[kBandIndex] = static_cast<double>(band);
    }
  });
}

template void measure_segments(View<const float, 3>, Vector<const Index>, Matrix<const float>,
                               float, double, const SegmentSpectra&);
template void measure_segments(View<const double, 3>, Vector<const Index>, Matrix<const float>,
                               float, double, const SegmentSpectra&);

}  // namespace judder::cpu
