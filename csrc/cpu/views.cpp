#include "cpu/views.hpp"

#include <bit>

#include "cpu/fft.hpp"
#include "cpu/spectra.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

constexpr Index kMaxBlockSamples = 1 << 18;
constexpr Index kCostPerSample = 150;

// Batcher's merge exchange (Knuth's algorithm 5.2.2M), which sorts every lane at once.
void sort_lanes(Floats* values, Index size) {
  const auto top = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(size)) / 2);
  for (Index p = top; p > 0; p /= 2)
    for (Index q = 2 * top, r = 0, d = p; q > p; q /= 2, r = p, d = q - p)
      for (Index j = 0, i = r; i + d < size; ++j, i = j + (j & -p) + r) {  // each i with i & p == r
        const Floats a = values[i], b = values[i + d];
        values[i] = xsimd::min(a, b);
        values[i + d] = xsimd::max(a, b);
      }
}

// Buffers for running every stage on a block of up to kWidth windows while it is in cache.
class FeatureWorkspace {
 public:
  explicit FeatureWorkspace(Index length)
      : length_(length), pitch_(round_up(length, kWidth)), tapered_(pitch_) {}

  void run(Windows windows, Index first, const ViewLayout& layout, Matrix<float> out) {
    count_ = out.shape[0];
    float* samples = reserve_buffer(samples_, count_ * pitch_);
    for (Index i = 0; i < count_; ++i)
      log_rms_[i] =
          std::log(standardise_window(windows[first + i], windows.step(), samples + i * pitch_));
    compute_band_levels(layout, out);
    compute_quantiles(layout,
                      out.slice(1, layout.bands.shape[0], out.shape[1] - layout.bands.shape[0]));
    for (Index i = 0; i < count_; ++i)
      if (!std::isfinite(log_rms_[i])) std::fill_n(&out(i), out.shape[1], std::nanf(""));
  }

 private:
  // Grows `buffer` to `size` entries, plus one vector for loads past the end.
  template <class T>
  static T* reserve_buffer(Aligned<T>& buffer, Index size) {
    if (std::ssize(buffer) < size + kWidth) buffer.resize(size + kWidth);
    return buffer.data();
  }

  Windows as_windows(const float* rows, Index count) const {
    return {{rows, {1, count, length_}, {0, pitch_, 1}}};
  }

  // Copies the window with mean 0 and RMS 1, and returns its RMS. `step` is the window stride.
  float standardise_window(Vector<const float> window, Index step, float* to) const {
    const Index length = length_, pitch = pitch_;
    const auto get_mean = [&](Floats sum) {
      return xsimd::reduce_add(sum) / static_cast<float>(length);
    };
    // Subtracting the first sample is exact when the offset is much larger than the signal.
    const float origin = window(0);
    for (Index t = 0; t < length; ++t) to[t] = window(t) - origin;
    std::fill(to + length, to + pitch, 0.f);
    Floats sum(0), peaks(kLeastRms);
    for (Index t = 0; t < pitch; t += kWidth) {
      const Floats x = Floats::load_aligned(to + t);
      sum += x;
      peaks = xsimd::max(peaks, xsimd::abs(x));
    }
    const float centre = get_mean(sum), peak = xsimd::reduce_max(peaks);
    std::fill(to + length, to + pitch, centre);
    Floats residual_sum(0),
        squares(0);  // `residual_sum` corrects the rounding error of the first sum
    for (Index t = 0; t < pitch; t += kWidth) {
      const Floats x = (Floats::load_aligned(to + t) - centre) * (1 / peak);
      prefetch(window.data + step + t, kWidth);
      residual_sum += x;
      squares = xsimd::fma(x, x, squares);
    }
    const float rms = std::max(std::sqrt(get_mean(squares)) * peak, kLeastRms),
                bias = get_mean(residual_sum) * peak;
    for (Index t = 0; t < pitch; t += kWidth)
      ((Floats::load_aligned(to + t) - centre - bias) * (1 / rms)).store_aligned(to + t);
    return rms;
  }

  // Puts each of `rows` rows into a lane; lanes beyond them repeat the last.
  JUDDER_FLATTEN Floats* transpose_to_lanes(const float* data, Index rows, Index columns) {
    Floats* lanes = reserve_buffer(lanes_, columns);
    const float* row[kWidth];
    for (Index i = 0; i < kWidth; ++i) row[i] = data + std::min(i, rows - 1) * columns;
    for (Index column = 0; column < columns; column += kWidth)
      transpose([&](int i) { return Floats::load_unaligned(row[i] + column); },
                [&](int j, Floats values) { lanes[column + j] = values; });
    return lanes;
  }

  void compute_band_levels(const ViewLayout& layout, Matrix<float> out) {
    const Index bins = length_ / 2 + 1, band_count = layout.bands.shape[0];
    float* spectra = reserve_buffer(magnitudes_, count_ * bins);
    for (Index i = 0; i < count_; ++i) {
      std::transform(layout.taper.data, layout.taper.data + length_, &samples_[i * pitch_],
                     tapered_.data(), std::multiplies());
      spectrum_part(as_windows(tapered_.data(), 1), 0, {spectra + i * bins, {1, bins}, {bins, 1}});
    }
    const Floats* magnitudes = transpose_to_lanes(spectra, count_, bins);
    const auto compute_band_level = [&](Index band) {
      const Index from = layout.bands(band, 0), to = layout.bands(band, 1);
      const bool squared = layout.bands(band, 2) == 2;
      Floats sum(0);
      for (Index k = from; k < to; ++k)
        sum = xsimd::fma(magnitudes[k], squared ? magnitudes[k] : Floats(1), sum);
      const Floats mean = sum * (1 / static_cast<float>(to - from));
      return squared ? xsimd::sqrt(mean) : mean;
    };
    for (Index band = 0; band < band_count; band += kWidth) {
      const Index width = std::min(kWidth, band_count - band);
      Floats levels[kWidth];
      for (Index j = 0; j < kWidth; ++j)
        levels[j] = j < width ? compute_band_level(band + j) : Floats(1);
      transpose([&](int j) { return levels[j]; }, [&](int i, Floats row) { levels[i] = row; });
      for (Index i = 0; i < count_; ++i)
        store_lanes(xsimd::log(levels[i] + kViewFloor), 0, width, &out(i, band));
    }
  }

  // The rows of all the images are sorted kWidth at a time, so even one window fills the lanes.
  void compute_quantiles(const ViewLayout& layout, Matrix<float> out) {
    const Index bins = layout.framing.bins(), frames = layout.frames(), rows = count_ * bins;
    const Index ranks = layout.ranks.shape[0], pitch = round_up(rows, kWidth);
    float* images = reserve_buffer(magnitudes_, rows * frames);
    stft_part(as_windows(samples_.data(), count_), layout.framing, 0, 0,
              {images, {count_, bins, frames}, {bins * frames, frames, 1}});
    float* logs = reserve_buffer(logs_, ranks * pitch);
    for (Index row = 0; row < rows; row += kWidth) {
      Floats* values = transpose_to_lanes(images + row * frames, rows - row, frames);
      sort_lanes(values, frames);
      for (Index q = 0; q < ranks; ++q)
        xsimd::log(values[layout.ranks(q)] + kViewFloor).store_aligned(logs + q * pitch + row);
    }
    for (Index i = 0; i < count_; ++i)
      for (Index q = 0; q < ranks; ++q)
        for (Index k = 0; k < bins; k += kWidth)
          store_lanes(Floats::load_unaligned(logs + q * pitch + i * bins + k) + log_rms_[i], 0,
                      std::min(kWidth, bins - k), &out(i, q * bins + k));
  }

  Index length_, pitch_, count_ = 0;
  float log_rms_[kWidth] = {};
  Aligned<float> tapered_, samples_, magnitudes_, logs_;
  Aligned<Floats> lanes_;
};

}  // namespace

void views(Windows windows, const ViewLayout& layout, Matrix<float> out) {
  const Index count = windows.count(), length = windows.length();
  const Index step = std::min(kWidth, ceil_div(kMaxBlockSamples, length));
  const auto cost = static_cast<double>(count * length * kCostPerSample);
  parallel_for(ceil_div(count, step), cost, [&](Index task) {
    const Index first = task * step;
    cached<FeatureWorkspace>(length)->run(windows, first, layout,
                                          out.slice(0, first, std::min(step, count - first)));
  });
}

}  // namespace judder::cpu
