#include "cpu/envelope.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <optional>

#include "cpu/fft.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

// Segments are transformed in batches, which bounds the memory used on a long recording.
constexpr Index kSegmentsPerBatch = 4;

// A real FFT and its input buffer.
struct RealFftPlan {
  explicit RealFftPlan(Index size) : samples(size + kWidth), fft(size) {}
  Aligned<float> samples;
  RealFft fft;
};

struct HannWindow {
  explicit HannWindow(Index size) : length(size), weights(round_up(size, kWidth)) {
    float lanes[kWidth];
    std::iota(lanes, lanes + kWidth, 0.5f);
    const auto angle = static_cast<float>(std::numbers::pi / static_cast<double>(length));
    for (Index i = 0; i < length; i += kWidth) {
      const Floats sine =
          xsimd::sin((Floats::load_unaligned(lanes) + static_cast<float>(i)) * angle);
      (sine * sine).store_aligned(weights.data() + i);
    }
  }
  Index length;
  Aligned<float> weights;
};

struct Demodulator {
  explicit Demodulator(Index points) : band(points), fft(points), envelope(points) {}
  ComplexArray band;
  Fft fft;
  RealFftPlan envelope;
};

void add_power(const ComplexArray& bins, Index count, float* total) {
  for (Index k = 0; k < count; ++k) total[k] += bins.re[k] * bins.re[k] + bins.im[k] * bins.im[k];
}

// A segment's raw spectrum, and its whitened one, in which every bin has magnitude 1.
struct Spectra {
  explicit Spectra(Index bins) : raw(bins), whitened(bins) {}
  ComplexArray raw, whitened;
};

template <class Sample>
void compute_tapered_spectrum(Sample get_sample, const HannWindow& taper, Index size,
                              Spectra& spectra) {
  const auto plan = cached<RealFftPlan>(size);
  float* samples = plan->samples.data();
  const float* weights = taper.weights.data();
  for (Index i = 0; i < taper.length; ++i) samples[i] = get_sample(i) * weights[i];
  std::fill(samples + taper.length, samples + size + kWidth, 0.f);
  const ComplexArray& bins = plan->fft.forward(samples);
  for (Index k = 0; k <= size / 2; k += kWidth) {
    const Complex z = bins.load(k);
    const Floats gain = 1.f / (magnitude(z) + 1e-20f);
    spectra.raw.store(k, z);
    spectra.whitened.store(k, {z.re * gain, z.im * gain});
  }
}

// Shifting a band to 0 Hz preserves its envelope, and allows a much shorter inverse FFT.
const ComplexArray& compute_envelope_spectrum(const ComplexArray& spectrum, Index first,
                                              Index width, Index points, Demodulator& plan) {
  for (Index k = 0; k < width; k += kWidth) plan.band.store(k, spectrum.load(first + k));
  for (float* part : {plan.band.re, plan.band.im}) std::fill(part + width, part + points, 0.f);
  plan.fft.inverse(plan.band);
  float* envelope = plan.envelope.samples.data();
  for (Index i = 0; i < points; i += kWidth) {
    const Complex z = plan.band.load(i);  // of a scaled signal, so its square is within range
    xsimd::sqrt(xsimd::fma(z.re, z.re, z.im * z.im)).store_aligned(envelope + i);
  }
  return plan.envelope.fft.forward(envelope);
}

}  // namespace

template <class T>
void envelope_power(Vector<const T> signal, double centre, double scale, Vector<const Index> starts,
                    Index length, Index size, Matrix<const Index> bands, Vector<float> plain,
                    Matrix<float> envelopes) {
  const Index rows = envelopes.shape[0];
  const auto taper = cached<HannWindow>(length);
  std::optional<Spectra> spectra[kSegmentsPerBatch];
  for (Index batch_start = 0; batch_start < starts.shape[0]; batch_start += kSegmentsPerBatch) {
    const Index count = std::min(kSegmentsPerBatch, starts.shape[0] - batch_start);
    const double cost = 40. * static_cast<double>(count * size);
    parallel_for(count, cost, [&](Index i) {
      if (!spectra[i]) spectra[i].emplace(size / 2 + 1);
      const auto get_sample = [=, start = starts(batch_start + i)](Index k) {
        return static_cast<float>((signal(start + k) - centre) * scale);
      };
      compute_tapered_spectrum(get_sample, *taper, size, *spectra[i]);
    });
    for (Index i = 0; i < count; ++i) add_power(spectra[i]->raw, size / 2 + 1, plain.data);
    parallel_for(rows, 4 * cost, [&](Index task) {
      const Index row = rows - 1 - task;  // the widest bands come last, and must start first
      const Index first = bands(row / 2, 0), last = bands(row / 2, 1), points = bands(row / 2, 2);
      const auto plan = cached<Demodulator>(points);
      for (Index i = 0; i < count; ++i)
        add_power(compute_envelope_spectrum(row % 2 ? spectra[i]->whitened : spectra[i]->raw, first,
                                            last - first, points, *plan),
                  envelopes.shape[1], &envelopes(row));
    });
  }
}

template void envelope_power(Vector<const float>, double, double, Vector<const Index>, Index, Index,
                             Matrix<const Index>, Vector<float>, Matrix<float>);
template void envelope_power(Vector<const double>, double, double, Vector<const Index>, Index,
                             Index, Matrix<const Index>, Vector<float>, Matrix<float>);

}  // namespace judder::cpu
