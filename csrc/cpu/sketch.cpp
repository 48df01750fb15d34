#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "cpu/fft.hpp"
#include "cpu/landmarks.hpp"

namespace judder::cpu {
namespace {

constexpr Index kFrame = 256, kBins = kFrame / 2 + 1, kMaxFrameCount = 64;  // Welch's estimate
constexpr Index kFftSize = 1024, kHop = kFftSize - kFrame;                  // overlap-save
constexpr Index kFlattenedBins = 12;
// The offset keeps the ratios of small integers, as of ADC counts, away from the boundaries.
constexpr float kRatioSteps = 32, kRatioOffset = 0.382f;

// 1e-6 of full scale, times the gain of the unnormalized transforms. The rounding noise of a
// filtered ramp, such as a time column, stays below it.
constexpr float kDeadZone = 1e-6f * kFrame * kFftSize;

const std::array<float, kFrame> kHann = [] {
  std::array<float, kFrame> window;
  for (Index i = 0; i < kFrame; ++i)
    window[i] = static_cast<float>(0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / kFrame));
  return window;
}();

// Scaled into [-1, 1], after kFrame / 2 copies of the first sample and before copies of the last.
template <class T>
std::vector<float> normalize_and_pad(Vector<const T> signal) {
  const Index length = signal.shape[0];
  const T first = signal(0);
  std::array<T, 8> peaks{};  // independent maxima, which the processor overlaps
  for (Index i = 0; i < length; ++i)
    peaks[i % 8] = std::max(peaks[i % 8], std::abs(signal(i) - first));
  const T scale = 1 / std::max(std::ranges::max(peaks), std::numeric_limits<T>::min());
  std::vector<float> padded(round_up(length, 2 * kHop) + kFrame);
  float* samples = padded.data() + kFrame / 2;
  for (Index i = 0; i < length; ++i) samples[i] = static_cast<float>((signal(i) - first) * scale);
  std::fill(samples + length, padded.data() + padded.size(), samples[length - 1]);
  return padded;
}

std::array<float, kBins> estimate_power(const float* samples, Index length) {
  const auto fft = cached<RealFft>(kFrame);
  const Index count = std::clamp<Index>(2 * length / kFrame, 2, kMaxFrameCount);
  std::array<float, kBins> power{};
  for (Index index = 0; index < count; ++index) {
    const float* start = samples + std::max<Index>(length - kFrame, 0) * index / (count - 1);
    Floats sum(0);
    for (Index i = 0; i < kFrame; i += kWidth) sum += Floats::load_unaligned(start + i);
    const float mean = xsimd::reduce_add(sum) / kFrame;
    std::array<float, kFrame> frame;
    for (Index i = 0; i < kFrame; ++i) frame[i] = (start[i] - mean) * kHann[i];
    const ComplexArray& bins = fft->forward(frame.data());
    for (Index k = 0; k < kBins; ++k) power[k] += bins.re[k] * bins.re[k] + bins.im[k] * bins.im[k];
  }
  return power;
}

// The real frequency response of a zero-phase filter of kFrame taps. It flattens the strongest
// bins, so that tones do not dominate, and attenuates the weak ones, which added noise would fill.
ComplexArray design_filter(const std::array<float, kBins>& power) {
  auto sorted = power;
  std::ranges::nth_element(sorted, sorted.begin() + kFlattenedBins, std::greater{});
  const float level = std::max(sorted[kFlattenedBins], 1e-20f);
  std::array<float, kFrame> gains;
  for (Index k = 0; k < kBins; ++k) {
    const float ratio = power[k] / level;
    gains[k] = gains[(kFrame - k) % kFrame] = ratio > 1 ? 1 / std::sqrt(ratio) : ratio;
  }
  // The gains are real and even, so their forward transform is the impulse response.
  const float* taps = cached<RealFft>(kFrame)->forward(gains.data()).re;
  const float* taper = kHann.data() + kFrame / 2;
  const float mean = (2 * std::inner_product(taper, taper + kFrame / 2, taps, 0.0f) - taps[0]) /
                     (kFrame / 2);  // removed, so that the gain at 0 Hz is zero
  ComplexArray response(kFftSize);
  for (Index lag = 0; lag < kFrame / 2; ++lag)
    response.re[lag] = response.re[(kFftSize - lag) % kFftSize] = (taps[lag] - mean) * taper[lag];
  cached<Fft>(kFftSize)->forward(response);
  return response;
}

// Bit i is lane i % kWidth of predicate(i - i % kWidth).
template <class Predicate>
Word pack_bits(Predicate predicate) {
  Word word = 0;
  for (Index i = 0; i < kWordBits; i += kWidth) word |= Word{predicate(i).mask()} << i;
  return word;
}

Word pack_ratio_parities(const float* samples) {
  return pack_bits([&](Index i) {
    const Floats middle = Floats::load_unaligned(samples + i + 1);
    const Floats before = xsimd::abs(middle - Floats::load_unaligned(samples + i));
    const Floats after = xsimd::abs(Floats::load_unaligned(samples + i + 2) - middle);
    const Floats ratio = after / xsimd::max(before + after, Floats(1e-30f));
    const Floats half = ratio * (kRatioSteps / 2) + kRatioOffset / 2;
    return half - xsimd::floor(half) >= Floats(0.5f);
  });
}

Word pack_signs(const float* samples) {
  return pack_bits([&](Index i) { return Floats::load_unaligned(samples + i) > kDeadZone; });
}

}  // namespace

template <class T>
void compute_sketch(Vector<const T> signal, Matrix<Word> sketch) {
  const Index length = signal.shape[0];
  if (length == 0) return;
  const std::vector<float> padded = normalize_and_pad(signal);
  const float* samples = padded.data() + kFrame / 2;
  const ComplexArray response = design_filter(estimate_power(samples, length));
  const auto fft = cached<Fft>(kFftSize);
  ComplexArray pair(kFftSize);  // the filter is real, so one transform takes two real segments
  for (Index start = 0; start < length; start += 2 * kHop) {
    std::copy_n(padded.data() + start, kFftSize, pair.re);
    std::copy_n(padded.data() + start + kHop, kFftSize, pair.im);
    fft->forward(pair);
    for (Index k = 0; k < kFftSize; k += kWidth) {
      const auto [re, im] = pair.load(k);
      const Floats gain = response.load(k).re;
      pair.store(k, {re * gain, im * gain});
    }
    fft->inverse(pair);
    for (Index i = 0; i < std::min(2 * kHop, length - start); i += kWordBits) {
      const Index row = (start + i) / kWordBits;
      sketch(row, 0) = pack_ratio_parities(samples + start + i);
      sketch(row, 1) = pack_signs((i < kHop ? pair.re : pair.im) + kFrame / 2 + i % kHop);
    }
  }
}

template void compute_sketch(Vector<const float>, Matrix<Word>);
template void compute_sketch(Vector<const double>, Matrix<Word>);

}  // namespace judder::cpu
