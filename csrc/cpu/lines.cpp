#include "cpu/lines.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/lanes.hpp"

namespace judder::cpu {
namespace {

constexpr Index kFirstBin = 6;  // the envelope's mean leaks into the bins below
// The ratio of the third harmonic to the first is 0.09 for two beating tones, and 0.33 for a
// decaying resonance.
constexpr double kMinHarmonicRatio = 0.17;

// The greatest value with at most half of the others below it. Few values need to be ranked.
float find_median(const float* values, Index count) {
  float low = 0, high = std::numeric_limits<float>::infinity();
  for (Index i = 0; i < count; ++i) {
    const float pivot = values[i];
    if (!((low < pivot) & (pivot < high))) continue;
    int below_count = 0;
    for (Index k = 0; k < count; ++k) below_count += values[k] < pivot;
    const bool is_lower_bound = below_count <= count / 2;
    low = is_lower_bound ? pivot : low;
    high = is_lower_bound ? high : pivot;
  }
  return low;
}

// A line may lie a bin to either side of where it is expected.
float get_local_max(const float* row, Index get_harmonic_bin) {
  return std::max({row[get_harmonic_bin - 1], row[get_harmonic_bin], row[get_harmonic_bin + 1]});
}

}  // namespace

void measure_lines(Matrix<float> lines, Vector<const float> scale, Index block, Matrix<float> floor,
                   Matrix<float> prominence) {
  const Index bin_count = lines.shape[1];
  const int half = static_cast<int>(block / 2);
  for (Index row = 0; row < lines.shape[0]; ++row) {
    float *line = &lines(row), *noise_floor = &floor(row);
    for (Index k = 0; k < bin_count; k += kWidth)
      (xsimd::sqrt(Floats::load_unaligned(line + k) * scale(row)) + 1e-7f)
          .store_unaligned(line + k);
    float level = find_median(line, block);
    std::fill_n(noise_floor, half, level);
    for (Index start = block; start < bin_count; start += block) {
      const float next = find_median(line + start, block);
      const float slope = (next - level) / static_cast<float>(block);
      for (int k = 0; k < 2 * half; ++k)
        noise_floor[start - half + k] = level + slope * static_cast<float>(k);
      level = next;
    }
    std::fill_n(noise_floor + bin_count - half, half, level);
    for (Index k = 0; k < bin_count; k += kWidth) {
      const Floats ratio =
          Floats::load_unaligned(line + k) / Floats::load_unaligned(noise_floor + k);
      (xsimd::log(xsimd::max(ratio, Floats(1))) * (20 / std::numbers::ln10_v<float>))
          .store_unaligned(&prominence(row, k));
    }
  }
}

void find_trains(Matrix<const float> depth, Matrix<const float> floor,
                 Matrix<const float> prominence, Vector<const float> whitened,
                 Vector<const double> gates, double min_prominence, Matrix<double> trains) {
  for (Index row = 0; row < depth.shape[0]; ++row) {
    const float *line = &depth(row), *level = &prominence(row);
    const double gate = gates(row);
    for (Index peak = kFirstBin; peak < trains.shape[0]; ++peak) {
      if (level[peak] <= min_prominence - 3 || line[peak] <= gate / 2) continue;
      const double rise = std::log(double{line[peak]} / line[peak - 1]);
      const double fall = std::log(double{line[peak]} / line[peak + 1]);
      if (!(rise > 0 && fall >= 0 && std::isfinite(rise + fall))) continue;
      const double fractional_bin = static_cast<double>(peak) + (rise - fall) / (rise + fall) / 2;
      const auto get_harmonic_bin = [&](int harmonic) {
        return std::llrint(harmonic * fractional_bin);
      };

      double levels[3], excess[3], whitened_sum = 0;
      for (int k = 1; k <= 3; ++k) {
        levels[k - 1] = get_local_max(level, get_harmonic_bin(k));
        whitened_sum += get_local_max(whitened.data, get_harmonic_bin(k));
        // Subtract the floor, so that the noise of a short recording does not inflate the depth.
        excess[k - 1] = std::max(
            get_local_max(line, get_harmonic_bin(k)) - floor(row, get_harmonic_bin(k)), 1e-3f);
      }
      std::ranges::sort(levels);  // cap the highest at the second: one peak is no series
      if (levels[0] + 2 * levels[1] < 3 * min_prominence) continue;
      // Beating tones also give a series, but whitening removes it and it has no high harmonics.
      const bool has_high_harmonics =
          get_harmonic_bin(5) + 1 >= depth.shape[1] ||
          std::sqrt(get_local_max(line, get_harmonic_bin(4)) *
                    get_local_max(line, get_harmonic_bin(5))) >= gate / 2;
      const bool survives_whitening = whitened_sum >= 3 * min_prominence;
      const auto [min_excess, max_excess] = std::ranges::minmax(excess);
      const bool is_sharp = min_excess >= gate && (survives_whitening || has_high_harmonics);
      const bool is_uniform = min_excess >= kMinHarmonicRatio * max_excess;
      const double mean_excess = std::cbrt(excess[0] * excess[1] * excess[2]);
      if (!(survives_whitening || is_sharp || is_uniform) || mean_excess < gate ||
          mean_excess <= trains(peak, 0))
        continue;
      trains(peak, 0) = mean_excess;
      trains(peak, 1) = static_cast<double>(row);
      trains(peak, 2) = fractional_bin;
      trains(peak, 3) = is_sharp;
      trains(peak, 4) = survives_whitening;
    }
  }
}

}  // namespace judder::cpu
