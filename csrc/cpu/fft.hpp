// Vectorised FFTs of any length, in float32. A plan owns its scratch, so each thread needs its own.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "cpu/lanes.hpp"

namespace judder::cpu {

// One complex number in each lane.
struct Complex {
  Floats re, im;
};

XSIMD_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
XSIMD_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
XSIMD_INLINE Complex operator*(Complex a, Complex b) {
  return {xsimd::fms(a.re, b.re, a.im * b.im), xsimd::fma(a.re, b.im, a.im * b.re)};
}

// |z|, correct even where its square is outside float32's range.
XSIMD_INLINE Floats magnitude(Complex z) {
  const auto square = [](Floats re, Floats im) { return xsimd::fma(re, re, im * im); };
  const Floats power = square(z.re, z.im);
  const auto small = power<0x1p-100f, large = power> std::numeric_limits<float>::max();
  if (xsimd::none(small | large)) [[likely]]
    return xsimd::sqrt(power);
  const Floats scale =
      xsimd::select(small, Floats(0x1p100f), xsimd::select(large, Floats(0x1p-65f), Floats(1)));
  return xsimd::sqrt(square(z.re * scale, z.im * scale)) / scale;
}

// Bins k and n/2 - k of n real samples, from those bins of the FFT of the samples read as n/2
// complex pairs. `twiddle` is exp(-2πik/n) / 2.
XSIMD_INLINE std::pair<Complex, Complex> untangle(Complex low, Complex high, Complex twiddle) {
  const Complex sum{low.re + high.re, low.im - high.im};
  const Complex odd = Complex{low.im + high.im, high.re - low.re} * twiddle;
  const Floats half(0.5f);
  return {{xsimd::fma(sum.re, half, odd.re), xsimd::fma(sum.im, half, odd.im)},
          {xsimd::fms(sum.re, half, odd.re), xsimd::fnma(sum.im, half, odd.im)}};
}

// Zero-initialised complex numbers in split format, padded by one vector at each end.
class ComplexArray {
  Aligned<float> storage_;

 public:
  float *re, *im;

  explicit ComplexArray(Index size)
      : storage_(2 * round_up(size, kWidth) + 4 * kWidth),
        re(storage_.data() + kWidth),
        im(re + storage_.size() / 2) {}
  ComplexArray(ComplexArray&&) = default;

  Complex load(Index i) const {
    return {Floats::load_unaligned(re + i), Floats::load_unaligned(im + i)};
  }
  void store(Index i, Complex z) {
    z.re.store_unaligned(re + i);
    z.im.store_unaligned(im + i);
  }
};

// scale · exp(-2πik/n) for k from 0 to count - 1.
ComplexArray roots_of_unity(Index n, Index count, double scale = 1);

// A separate transform in each lane, of a length that `supports` accepts.
class LaneFft {
 public:
  static bool supports(Index size);  // no prime factor above 13
  explicit LaneFft(Index size);

  Complex* input() { return buffer_.data(); }
  const Complex* forward(Complex* in);  // input() or other memory, which it overwrites

  struct Pass {
    void (*run)(const Pass&, const Complex* in, Complex* out);
    Index done, left;  // the products of the radices before and after this one
    std::vector<float> twiddles;
  };

 private:
  std::vector<Pass> passes_;
  Aligned<Complex> buffer_;
};

// One transform of any length, in place, spread over the lanes.
class Fft {
 public:
  // Only the first `bin_count` bins are computed, where that saves work.
  Fft(Index size, Index bin_count);
  explicit Fft(Index size) : Fft(size, size) {}

  // The smallest length of at least `size` that needs no convolution and fills the lanes.
  static Index fast_size(Index size);

  void forward(ComplexArray& z);
  void inverse(ComplexArray& z);  // not divided by the length

  struct Method {
    virtual ~Method() = default;
    virtual void forward(ComplexArray& z) = 0;
  };

 private:
  std::unique_ptr<Method> method_;
};

// Bins 0 to size / 2 of real samples.
class RealFft {
 public:
  explicit RealFft(Index size);

  // The caller may modify the result, which is valid until the next call.
  ComplexArray& forward(const float* samples);

  // Only the magnitudes, of the first size / 2 bins or of all. `out` may be `samples`. It
  // prefetches the samples at `next`.
  void magnitudes(const float* samples, Index count, float* out, const float* next);

 private:
  template <class Emit>
  void for_each_block(const float* samples, Emit emit);

  Index size_;
  Fft fft_;
  ComplexArray packed_, bins_, twiddles_;
};

// This thread's Plan(size). The most recent eight are cached, unless they would hold tens of
// megabytes.
template <class Plan>
std::shared_ptr<Plan> cached(Index size) {
  if (size > 1 << 19) return std::make_shared<Plan>(size);
  thread_local std::vector<std::pair<Index, std::shared_ptr<Plan>>> plans;
  for (const auto& [key, plan] : plans)
    if (key == size) return plan;
  if (plans.size() == 8) plans.erase(plans.begin());
  return plans.emplace_back(size, std::make_shared<Plan>(size)).second;
}

}  // namespace judder::cpu
