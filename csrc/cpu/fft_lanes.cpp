// A transform in each lane: Stockham passes over unrolled butterflies.
#include <array>
#include <numbers>

#include "cpu/fft.hpp"

namespace judder::cpu {
namespace {

// cos(2π · turns) for turns in [-1, 1], by its series, as std::cos is not constexpr.
constexpr float compute_cosine(double turns) {
  const double angle = 2 * std::numbers::pi * turns;
  double sum = 1, term = 1;
  for (int k = 2; k < 50; k += 2) sum += term *= -angle * angle / (k * (k - 1));
  return static_cast<float>(sum);
}

template <int K, int N>
constexpr float kCos = compute_cosine(static_cast<double>(K % N) / N);
template <int K, int N>
constexpr float kSin = compute_cosine(static_cast<double>(K % N) / N - 0.25);

XSIMD_INLINE Complex add_scaled(Complex sum, Complex z, float scale) {
  return {xsimd::fma(z.re, Floats(scale), sum.re), xsimd::fma(z.im, Floats(scale), sum.im)};
}

// a - ib
XSIMD_INLINE Complex subtract_i_times(Complex a, Complex b) { return {a.re + b.im, a.im - b.re}; }
// a + ib
XSIMD_INLINE Complex add_i_times(Complex a, Complex b) { return {a.re - b.im, a.im + b.re}; }

// Calls emit(k, bin k) for each bin of the DFT of in[0], in[stride], ...
template <int N, class Emit>
XSIMD_INLINE void butterfly(const Complex* in, Index stride, Emit&& emit) {
  constexpr int kHalf = N / 2;
  if constexpr (N == 1) {
    emit(0, Complex{in->re, in->im});
  } else if constexpr (N % 2 == 0) {
    Complex evens[kHalf], odds[kHalf];
    butterfly<kHalf>(in, 2 * stride, [&](int k, Complex z) { evens[k] = z; });
    butterfly<kHalf>(in + stride, 2 * stride, [&](int k, Complex z) { odds[k] = z; });
    unroll<kHalf>([&]<int K>(std::integral_constant<int, K>) {
      const Complex even = evens[K], odd = odds[K];
      if constexpr (K == 0) {
        emit(K, even + odd);
        emit(K + kHalf, even - odd);
      } else if constexpr (4 * K == N) {
        emit(K, subtract_i_times(even, odd));
        emit(K + kHalf, add_i_times(even, odd));
      } else {
        // With the cosine factored out, twiddle and sums are six fused multiply-adds.
        const Floats tangent(kSin<K, N> / kCos<K, N>);
        const Complex rotated{xsimd::fma(odd.im, tangent, odd.re),
                              xsimd::fnma(odd.re, tangent, odd.im)};
        emit(K, add_scaled(even, rotated, kCos<K, N>));
        emit(K + kHalf, add_scaled(even, rotated, -kCos<K, N>));
      }
    });
  } else {
    // Samples j and N - j share a cosine and have opposite sines.
    const Complex first{in->re, in->im};
    Complex total = first, sums[kHalf], differences[kHalf];
    unroll<kHalf>([&](int j) {
      const Complex &a = in[(j + 1) * stride], &b = in[(N - 1 - j) * stride];
      sums[j] = a + b;
      differences[j] = a - b;
      total = total + sums[j];
    });
    emit(0, total);
    unroll<kHalf>([&]<int K>(std::integral_constant<int, K>) {
      Complex cosines = first, sines{0.f, 0.f};
      unroll<kHalf>([&]<int J>(std::integral_constant<int, J>) {
        cosines = add_scaled(cosines, sums[J], kCos<(J + 1) * (K + 1), N>);
        sines = add_scaled(sines, differences[J], kSin<(J + 1) * (K + 1), N>);
      });
      emit(K + 1, subtract_i_times(cosines, sines));
      emit(N - 1 - K, add_i_times(cosines, sines));
    });
  }
}

// The butterflies that share a row of twiddles. The first row is all ones.
template <int Radix, bool Twiddled>
XSIMD_INLINE void run_row(const Complex* in, Index stride, const float* twiddles, Index count,
                          Complex* out) {
  for (Index q = 0; q < count; ++q) {
    butterfly<Radix>(in + q, stride, [&](int k, Complex z) {
      if (Twiddled && k) z = z * Complex{twiddles[2 * k], twiddles[2 * k + 1]};
      out[q + k * count].re = z.re;
      out[q + k * count].im = z.im;
    });
  }
}

template <int Radix>
JUDDER_FLATTEN void run_pass(const LaneFft::Pass& pass, const Complex* in, Complex* out) {
  const Index done = pass.done, left = pass.left;
  run_row<Radix, false>(in, left * done, nullptr, done, out);
  for (Index p = 1; p < left; ++p)
    run_row<Radix, true>(in + p * done, left * done, &pass.twiddles[2 * Radix * p], done,
                         out + Radix * p * done);
}

struct Radix {
  Index size;
  decltype(LaneFft::Pass::run) run;
};

template <int... Sizes>
constexpr std::array<Radix, sizeof...(Sizes)> kRadixTable{Radix{Sizes, run_pass<Sizes>}...};
constexpr auto kRadices = kRadixTable<16, 8, 20, 10, 4, 6, 2, 3, 5, 7, 11, 13>;  // best first

}  // namespace

bool LaneFft::supports(Index size) {
  for (const Radix& radix : kRadices)
    while (size % radix.size == 0) size /= radix.size;
  return size == 1;
}

LaneFft::LaneFft(Index size) : buffer_(2 * size) {
  const ComplexArray roots = roots_of_unity(size, size);
  Index done = 1, left = size;
  for (const Radix& radix : kRadices) {
    for (; left % radix.size == 0; done *= radix.size) {
      if (radix.size == 16 && left % 32 == 0 && left % 64 != 0) break;  // 8 × 4 beats 16 × 2
      left /= radix.size;
      Pass& pass = passes_.emplace_back(Pass{radix.run, done, left, {}});
      for (Index p = 0; p < left; ++p)
        for (Index k = 0; k < radix.size; ++k)
          for (const float* part : {roots.re, roots.im})
            pass.twiddles.push_back(part[p * k * done]);
    }
  }
}

const Complex* LaneFft::forward(Complex* in) {
  Complex* out = input() + buffer_.size() / 2;
  for (const Pass& pass : passes_) {
    pass.run(pass, in, out);
    std::swap(in, out);
  }
  return in;
}

}  // namespace judder::cpu
