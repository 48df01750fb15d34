#include "cpu/noise.hpp"

#include <numbers>

#include "common/supervision.hpp"
#include "cpu/fft.hpp"
#include "cpu/moments.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

constexpr double kCostPerSample = 100;

class NoiseGenerator {
 public:
  explicit NoiseGenerator(Index period) : fft_(period), gains_(period), noise_(period) {}

  void set_spectrum(Vector<const float> amounts, Matrix<const float> shapes) {
    for (Index k = 0; k < shapes.shape[1]; k += kWidth) {
      Floats sum(0);
      for (Index j = 0; j < shapes.shape[0]; ++j)
        sum = xsimd::fma(Floats(amounts(j)), Floats::load_unaligned(&shapes(j, k)), sum);
      xsimd::exp(sum).store_aligned(&gains_[k]);
    }
    gains_[0] = 0;
  }

  // A period of noise: the Hartley transform of independent Gaussians, each times its gain.
  const float* draw_period(std::uint64_t seed, std::uint32_t stream) {
    const Index half = std::ssize(noise_) / 2;
    float* x = noise_.data();
    const auto period = static_cast<std::uint32_t>(2 * half);
    for (std::uint32_t k = 0; k < period; ++k) x[k] = uniform_weight(seed, stream, k);
    for (Index k = 0; k < half; k += kWidth) {  // the Box-Muller transform
      const Floats radius = xsimd::sqrt(-xsimd::log(xsimd::abs(Floats::load_aligned(x + k))));
      const auto [sine, cosine] =
          xsimd::sincos(std::numbers::pi_v<float> * Floats::load_aligned(x + half + k));
      (radius * cosine * Floats::load_aligned(&gains_[k])).store_aligned(x + k);
      (radius * sine * Floats::load_aligned(&gains_[half + k])).store_aligned(x + half + k);
    }
    const ComplexArray& bins = fft_.forward(x);
    for (Index k = 0; k < half; k += kWidth) {
      const Complex low = bins.load(k), high = bins.load(half + 1 - kWidth - k);
      (low.re - low.im).store_aligned(x + k);
      reversed(high.re + high.im).store_aligned(x + half + k);
    }
    return x;
  }

 private:
  RealFft fft_;
  Aligned<float> gains_, noise_;
};

}  // namespace

void add_noise(View<const float, 3> windows, std::uint64_t seed, Matrix<const float> amounts,
               Matrix<const float> shapes, Vector<const double> ratio, View<float, 3> out) {
  const Index count = windows.shape[0], channels = windows.shape[1], length = windows.shape[2];
  parallel_for(count, kCostPerSample * count * channels * length, [&](Index i) {
    const auto generator = cached<NoiseGenerator>(shapes.shape[1]);
    generator->set_spectrum({&amounts(i), {amounts.shape[1]}, {amounts.stride[1]}}, shapes);
    for (Index channel = 0; channel < channels; ++channel) {
      const float* noise =
          generator->draw_period(seed, static_cast<std::uint32_t>(i * channels + channel));
      const float* x = &windows(i, channel);
      const Spread signal_moments = spread(x, length), noise_moments = spread(noise, length);
      const double power_ratio =
          noise_moments.variance > 0 ? signal_moments.variance / noise_moments.variance : 0;
      const double scale = ratio(i) * std::sqrt(std::max(power_ratio, 0.0));
      const double offset = signal_moments.mean + scale * noise_moments.mean;
      float* y = &out(i, channel);
      for (Index t = 0; t < length; ++t)
        y[t] = static_cast<float>(x[t] - offset + scale * noise[t]);
    }
  });
}

}  // namespace judder::cpu
