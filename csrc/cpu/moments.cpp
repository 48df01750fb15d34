#include "cpu/moments.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "cpu/lanes.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

using Vec = Batch<double>;
constexpr Index kWidth = kLanes<double>;
constexpr double kMaxRms = 1e6;

template <class T, class Task>
void for_each_signal(View<const T, 3> windows, Task task) {
  const Index channels = windows.shape[1], count = windows.shape[0] * channels;
  parallel_for(count, 4.0 * static_cast<double>(count * windows.shape[2]),
               [&](Index i) { task(i / channels, i % channels); });
}

Vec load_as_double(const double* x) { return Vec::load_unaligned(x); }

Vec load_as_double(const float* x) {
#if XSIMD_WITH_AVX512F
  return _mm512_cvtps_pd(_mm256_loadu_ps(x));
#elif XSIMD_WITH_AVX
  return _mm256_cvtps_pd(_mm_loadu_ps(x));
#else
  return Vec::load_unaligned(x);
#endif
}

// Calls step(vector, mask of valid lanes) along x. The last vector is padded with x[0].
template <class T, class Step>
void for_each_vector(const T* x, Index size, Step step) {
  Index t = 0;
  for (; t + kWidth <= size; t += kWidth) step(load_as_double(x + t), Vec(1.0));
  double remainder[kWidth], mask[kWidth];
  for (Index k = 0; k < kWidth; ++k) {
    mask[k] = t + k < size;
    remainder[k] = x[t + k < size ? t + k : 0];
  }
  step(Vec::load_unaligned(remainder), Vec::load_unaligned(mask));
}

template <class T>
void compute_moments(const T* x, Index size, double* out) {
  // Summed about the first sample, so that a constant's mean is exact and its variance 0.
  const double origin = x[0];
  Vec sum(0.0), lows(origin), highs(origin);
  for_each_vector(x, size, [&](Vec v, Vec) {
    sum += v - origin;
    lows = xsimd::min(lows, v);
    highs = xsimd::max(highs, v);
  });
  const auto n = static_cast<double>(size);
  const double mean = out[kMean] = origin + xsimd::reduce_add(sum) / n;
  out[kLow] = xsimd::reduce_min(lows);
  out[kHigh] = xsimd::reduce_max(highs);

  Vec second(0.0), third(0.0), fourth(0.0);
  for_each_vector(x, size, [&](Vec v, Vec mask) {
    const Vec d = (v - mean) * mask, square = d * d;
    second += square;
    third = xsimd::fma(square, d, third);
    fourth = xsimd::fma(square, square, fourth);
  });
  out[kVariance] = xsimd::reduce_add(second) / n;
  out[kThird] = xsimd::reduce_add(third) / n;
  out[kFourth] = xsimd::reduce_add(fourth) / n;
}

// Calls step(vector) along x. The last vector is padded with `padding`.
template <class T, class Step>
void for_each_batch(const T* x, Index size, T padding, Step step) {
  Index t = 0;
  for (; t + kLanes<T> <= size; t += kLanes<T>) step(Batch<T>::load_unaligned(x + t));
  T remainder[kLanes<T>];
  std::fill(std::copy(x + t, x + size, remainder), remainder + kLanes<T>, padding);
  step(Batch<T>::load_unaligned(remainder));
}

// The minimum and the maximum. If Bounded, the minimum over `above` and the maximum under `below`.
template <bool Bounded, class T>
std::array<T, 2> find_extremes(const T* x, Index size, T above = 0, T below = 0) {
  const Batch<T> infinity(std::numeric_limits<T>::infinity());
  Batch<T> lows = infinity, highs = -infinity;
  for_each_batch(x, size, x[0], [&](Batch<T> v) {
    lows = xsimd::min(lows, Bounded ? xsimd::select(v > above, v, infinity) : v);
    highs = xsimd::max(highs, Bounded ? xsimd::select(v < below, v, -infinity) : v);
  });
  return {xsimd::reduce_min(lows), xsimd::reduce_max(highs)};
}

template <class T>
std::array<Index, 2> count_equal(const T* x, Index size, std::array<T, 2> values) {
  // float32 counts exactly up to 2^24, and a greater count needs no exactness.
  const Batch<T> zero(0), one(1);
  Batch<T> first = zero, second = zero;
  for_each_batch(x, size, std::numeric_limits<T>::quiet_NaN(), [&](Batch<T> v) {
    first += xsimd::select(v == values[0], one, zero);
    second += xsimd::select(v == values[1], one, zero);
  });
  return {static_cast<Index>(xsimd::reduce_add(first)),
          static_cast<Index>(xsimd::reduce_add(second))};
}

// Samples at an extreme value are clipped if they far outnumber those at the adjacent value.
// Coarse quantisation also repeats the extreme value, but it repeats the adjacent one more.
template <class T>
Index count_clipped(const T* x, Index size) {
  constexpr Index kMinCount = 5, kMinRatio = 3;
  const auto extremes = find_extremes<false>(x, size);
  const auto counts = count_equal(x, size, extremes);
  if (std::max(counts[0], counts[1]) < kMinCount || extremes[0] == extremes[1]) return 0;
  const auto adjacent =
      count_equal(x, size, find_extremes<true>(x, size, extremes[0], extremes[1]));
  Index clipped_count = 0;
  for (int side = 0; side < 2; ++side)
    if (counts[side] >= kMinCount && counts[side] > kMinRatio * adjacent[side])
      clipped_count += counts[side];
  return clipped_count;
}

// Whether the signal is constant for about an eighth of its length or more. A constant run at its
// minimum or maximum is clipping instead. `tolerance` allows for the rounding of a resampler.
template <class T>
bool has_dropout(const T* x, Index size, double tolerance) {
  const Index step = std::max<Index>(size / 32, 16), span = 3 * step;
  for (Index t = 0; t + span < size; t += step) {
    const auto is_at_level = [&](double value) { return std::abs(value - x[t]) <= tolerance; };
    if (!is_at_level(x[t + span]) || !std::all_of(x + t, x + t + span, is_at_level)) continue;
    const auto [low, high] = std::minmax_element(x, x + size);
    if (!is_at_level(*low) && !is_at_level(*high)) return true;
  }
  return false;
}

}  // namespace

template <class T>
Spread spread(const T* x, Index size) {
  // One pass suffices: the first sample lies within √size deviations of the mean.
  const double origin = x[0];
  Vec sum(0.0), squares(0.0);
  for_each_vector(x, size, [&](Vec v, Vec) {
    sum += v - origin;
    squares = xsimd::fma(v - origin, v - origin, squares);
  });
  const double n = static_cast<double>(size), shift = xsimd::reduce_add(sum) / n;
  // Explicit fma: a compiler may otherwise contract this for one type and not for the other.
  return {origin + shift, std::fma(-shift, shift, xsimd::reduce_add(squares) / n)};
}

template <class T>
void moments(View<const T, 3> windows, View<double, 3> out) {
  for_each_signal(windows, [&](Index i, Index channel) {
    compute_moments(&windows(i, channel), windows.shape[2], &out(i, channel));
  });
}

template <class T>
void measure_windows(View<const T, 3> signal, Vector<const Index> starts, Index length,
                     View<double, 3> rms, View<Index, 3> clipped_counts) {
  const Index channel_count = signal.shape[1], start_count = starts.shape[0];
  const Index task_count = signal.shape[0] * start_count;
  parallel_for(task_count, 4.0 * static_cast<double>(task_count * channel_count * length),
               [&](Index task) {
                 const Index row = task / start_count, window = task % start_count;
                 for (Index channel = 0; channel < channel_count; ++channel) {
                   const T* x = &signal(row, channel, starts(window));
                   rms(row, window, channel) = std::sqrt(std::max(spread(x, length).variance, 0.0));
                   clipped_counts(row, window, channel) = count_clipped(x, length);
                 }
               });
}

template <class T>
void centre(View<const T, 3> windows, Vector<const double> gain, View<float, 3> out,
            Matrix<double> variance) {
  const Index size = windows.shape[2];
  for_each_signal(windows, [&](Index i, Index channel) {
    const T* x = &windows(i, channel);
    float* y = &out(i, channel);
    const auto [mean, power] = spread(x, size);
    variance(i, channel) = has_dropout(x, size, 1e-9 * std::sqrt(power)) ? 0 : power;
    const double rms = std::sqrt(variance(i, channel));
    if (!(rms > 0 && std::isfinite(rms))) return static_cast<void>(std::fill_n(y, size, 0.0f));
    const double scale = std::min(gain(channel), kMaxRms / rms);
    for (Index t = 0; t < size; ++t) y[t] = static_cast<float>((x[t] - mean) * scale);
  });
}

template Spread spread(const float*, Index);
template Spread spread(const double*, Index);
template void measure_windows(View<const float, 3>, Vector<const Index>, Index, View<double, 3>,
                              View<Index, 3>);
template void measure_windows(View<const double, 3>, Vector<const Index>, Index, View<double, 3>,
                              View<Index, 3>);
template void moments(View<const float, 3>, View<double, 3>);
template void moments(View<const double, 3>, View<double, 3>);
template void centre(View<const float, 3>, Vector<const double>, View<float, 3>, Matrix<double>);
template void centre(View<const double, 3>, Vector<const double>, View<float, 3>, Matrix<double>);

}  // namespace judder::cpu
