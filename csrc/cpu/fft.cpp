// One long transform, spread over the lanes.
#include "cpu/fft.hpp"

#include <cmath>
#include <complex>
#include <numbers>

namespace judder::cpu {
namespace {

// Sets z[i] to scale · exp(-2πi · power(i) / n) for each i below count, in order. A root is the
// float64 product of two from tables of about √n, as a sine per root would cost more than the FFT.
template <class Power>
ComplexArray compute_root_powers(Index n, Index count, double scale, Power power) {
  int bits = 0;
  while (Index{1} << 2 * bits < n) ++bits;
  const Index step = Index{1} << bits;
  std::vector<std::complex<double>> fine, coarse;
  const double angle = -2 * std::numbers::pi / static_cast<double>(n);
  for (Index k = 0; k < step; ++k) {
    fine.push_back(std::polar(scale, angle * static_cast<double>(k)));
    coarse.push_back(std::polar(1.0, angle * static_cast<double>(k * step)));
  }
  ComplexArray z(count);
  for (Index i = 0; i < count; ++i) {
    const Index k = power(i);
    const auto root = coarse[k >> bits] * fine[k & (step - 1)];
    z.re[i] = static_cast<float>(root.real());
    z.im[i] = static_cast<float>(root.imag());
  }
  return z;
}

XSIMD_INLINE Complex reversed(Complex z) { return {cpu::reversed(z.re), cpu::reversed(z.im)}; }

// The samples as a matrix: transform its columns, twiddle, transpose, and transform them again.
class FourStep final : public Fft::Method {
 public:
  explicit FourStep(Index size)
      : rows_(choose_row_count(size)),
        columns_(size / rows_),
        first_(rows_),
        second_(columns_),
        twiddles_(compute_root_powers(size, rows_ * round_up(columns_, kWidth), 1,
                                      [&](Index i) {
                                        const Index row = i / kWidth % rows_;
                                        const Index column =
                                            i / kWidth / rows_ * kWidth + i % kWidth;
                                        return column < columns_ ? row * column : 0;
                                      })),
        transposed_(ceil_div(rows_, kWidth) * round_up(columns_, kWidth)) {}

  JUDDER_FLATTEN void forward(ComplexArray& z) override {
    const Index rows = rows_, columns = columns_, pitch = round_up(columns, kWidth);
    for (Index column = 0; column < columns; column += kWidth) {
      Complex* in = first_.input();
      for (Index row = 0; row < rows; ++row) in[row] = z.load(row * columns + column);
      const Complex* bins = first_.forward(in);
      for (Index row = 0; row < rows; row += kWidth) {
        Complex block[kWidth];
        unroll<kWidth>([&](int i) {
          const Index k = std::min(row + i, rows - 1);
          block[i] = bins[k] * twiddles_.load(column * rows + k * kWidth);
        });
        Complex* to = &transposed_[row / kWidth * pitch + column];
        transpose([&](int i) { return block[i].re; }, [&](int j, Floats v) { to[j].re = v; });
        transpose([&](int i) { return block[i].im; }, [&](int j, Floats v) { to[j].im = v; });
      }
    }
    // Backwards, so that the excess lanes of a partial last block are overwritten.
    for (Index row = round_up(rows, kWidth) - kWidth; row >= 0; row -= kWidth) {
      const Complex* bins = second_.forward(&transposed_[row / kWidth * pitch]);
      for (Index k = 0; k < columns; ++k) z.store(k * rows + row, bins[k]);
    }
  }

 private:
  // The split that wastes the fewest lanes, and of those the closest to square.
  static Index choose_row_count(Index size) {
    const auto cost = [&](Index rows) {
      return rows * round_up(size / rows, kWidth) + size / rows * round_up(rows, kWidth);
    };
    Index best = 1;
    for (Index rows = 2; rows * rows <= size; ++rows)
      if (size % rows == 0 && cost(rows) <= cost(best) + size / 16) best = rows;
    return best;
  }

  Index rows_, columns_;
  LaneFft first_, second_;
  ComplexArray twiddles_;
  Aligned<Complex> transposed_;
};

// Any length, as a convolution with a chirp: 2jk = j² + k² - (k - j)².
class Bluestein final : public Fft::Method {
 public:
  Bluestein(Index size, Index bin_count)
      : size_(size),
        bin_count_(bin_count),
        padded_(Fft::fast_size(size + bin_count - 1)),
        fft_(padded_),
        chirp_(compute_root_powers(2 * size, size, 1, [&](Index k) { return k * k % (2 * size); })),
        response_(padded_),
        work_(padded_) {
    for (Index k = 1 - size; k < bin_count; ++k) {
      const Index index = k < 0 ? k + padded_ : k;
      response_.re[index] = chirp_.re[std::abs(k)] / static_cast<float>(padded_);
      response_.im[index] = -chirp_.im[std::abs(k)] / static_cast<float>(padded_);
    }
    fft_.forward(response_);
  }

  void forward(ComplexArray& z) override {
    multiply(z, chirp_, size_, work_);
    for (float* part : {work_.re, work_.im}) std::fill(part + size_, part + padded_, 0.f);
    fft_.forward(work_);
    multiply(work_, response_, padded_, work_);
    fft_.inverse(work_);
    multiply(work_, chirp_, bin_count_, z);
  }

 private:
  static void multiply(const ComplexArray& a, const ComplexArray& b, Index n, ComplexArray& out) {
    for (Index i = 0; i < n; i += kWidth) out.store(i, a.load(i) * b.load(i));
  }

  Index size_, bin_count_, padded_;
  Fft fft_;
  ComplexArray chirp_, response_, work_;
};

}  // namespace

ComplexArray roots_of_unity(Index n, Index count, double scale) {
  return compute_root_powers(n, count, scale, [&](Index k) { return k % n; });
}

Fft::Fft(Index size, Index bin_count) {
  if (LaneFft::supports(size)) {
    method_ = std::make_unique<FourStep>(size);
  } else {
    method_ = std::make_unique<Bluestein>(size, bin_count);
  }
}

Index Fft::fast_size(Index size) {
  const Index unit = size > kWidth * kWidth / 2 ? kWidth * kWidth : kWidth;
  for (Index units = ceil_div(size, unit);; ++units) {
    Index cofactor = units;
    for (const Index prime : {2, 3, 5})
      while (cofactor % prime == 0) cofactor /= prime;
    if (cofactor == 1) return units * unit;
  }
}

void Fft::forward(ComplexArray& z) { method_->forward(z); }

void Fft::inverse(ComplexArray& z) {
  std::swap(z.re, z.im);
  forward(z);
  std::swap(z.re, z.im);
}

RealFft::RealFft(Index size)
    : size_(size),
      fft_(size % 2 ? Fft(size, size / 2 + 1) : Fft(size / 2)),
      packed_(size % 2 ? size : size / 2 + 1),
      bins_(size / 2 + 1),
      twiddles_(roots_of_unity(size, size % 2 ? 0 : size / 4 + kWidth, 0.5)) {}

// Calls emit(k, low, high) with the vectors of bins that run up from k and down from size / 2 - k,
// until they meet.
template <class Emit>
XSIMD_INLINE void RealFft::for_each_block(const float* samples, Emit emit) {
  const Index half = size_ / 2;
  if (size_ % 2) {
    std::copy_n(samples, size_, packed_.re);
    std::fill_n(packed_.im, size_, 0.f);
    fft_.forward(packed_);
    for (Index k = 0; k <= half / 2; k += kWidth)
      emit(k, packed_.load(k), reversed(packed_.load(half + 1 - kWidth - k)));
    return;
  }
  if (half >= kWidth) {
    for (Index i = 0; i < half; i += kWidth) {
      const Index index = std::min(i, half - kWidth);
      const float* pairs = samples + 2 * index;
      const auto [re, im] =
          unzip(Floats::load_unaligned(pairs), Floats::load_unaligned(pairs + kWidth));
      packed_.store(index, {re, im});
    }
  } else {
    for (Index i = 0; i < half; ++i) {
      packed_.re[i] = samples[2 * i];
      packed_.im[i] = samples[2 * i + 1];
    }
  }
  fft_.forward(packed_);
  packed_.re[half] = packed_.re[0];
  packed_.im[half] = packed_.im[0];
  for (Index k = 0; k <= half / 2; k += kWidth) {
    const Complex mirror = reversed(packed_.load(half + 1 - kWidth - k));
    const auto [low, high] = untangle(packed_.load(k), mirror, twiddles_.load(k));
    emit(k, low, high);
  }
}

JUDDER_FLATTEN ComplexArray& RealFft::forward(const float* samples) {
  for_each_block(samples, [&](Index k, Complex low, Complex high) {
    bins_.store(size_ / 2 + 1 - kWidth - k, reversed(high));
    bins_.store(k, low);
  });
  return bins_;
}

JUDDER_FLATTEN void RealFft::magnitudes(const float* samples, Index count, float* out,
                                        const float* next) {
  const Index last = size_ / 2 + 1 - kWidth;
  for_each_block(samples, [=](Index k, Complex low, Complex high) {
    prefetch(next + 4 * k, 4 * kWidth);
    const Index from = std::max<Index>(last - k, 0), to = std::min(last - k + kWidth, count);
    store_lanes(reversed(magnitude(high)), from - (last - k), to - from, out + from);
    store_lanes(magnitude(low), 0, std::min(kWidth, count - k), out + k);
  });
}

}  // namespace judder::cpu
