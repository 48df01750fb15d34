// FFTs of up to 32 complex points, by one thread and in its registers.
#pragma once

#include "cuda/threads.cuh"

namespace judder::cuda {

constexpr int kPairs = kSegment / 2, kBins = kPairs + 1;
static_assert(kPairs == kWarp, "a lane loads one pair of samples of each frame");

// A frame as pairs of samples. The spare pair puts the frames of a warp in different banks.
using Frame = Complex[kBins];

// A kernel's argument. Every index into it is known when compiling, so each entry is an operand.
struct Tables {
  Tables() {
    for (int t = 0; t < kSegment; ++t) half_taper[t] = taper(t, kSegment) / 2;
    for (int k = 0; k < kPairs; ++k) {
      const double angle = -6.283185307179586 * k / kSegment;
      roots[k] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
    }
  }
  float half_taper[kSegment];
  Complex roots[kPairs];
};

// Fills frames[thread()] with the samples of `window` from `begin` on. A warp reads each of its
// threads' frames together, and has every load in flight before the first store.
__device__ __forceinline__ void load_frames(Windows windows, Index window, Index begin,
                                            Frame* frames) {
  struct alignas(16) Source {
    Index offset;
    int from, to;  // the samples of the frame that are inside the window
  };
  __shared__ Source sources[kThreads];
  const auto within = [](Index t) { return static_cast<int>(t < 0 ? 0 : min(t, Index{kSegment})); };
  const Index stride = windows.stride[2];
  sources[thread()] = {windows[window].data - windows.data + begin * stride, within(-begin),
                       within(windows.length() - begin)};
  __syncwarp();
  const int t = 2 * lane();
  const Index lane_offset = t * stride;
  Complex pairs[kWarp];
#pragma unroll
  for (int i = 0; i < kWarp; ++i) {
    const auto [offset, from, to] = sources[warp() * kWarp + i];
    const float* pair = windows.data + lane_offset + offset;
    pairs[i] = {from <= t && t < to ? pair[0] : 0.f,
                from <= t + 1 && t + 1 < to ? pair[stride] : 0.f};
  }
#pragma unroll
  for (int i = 0; i < kWarp; ++i) frames[warp() * kWarp + i][lane()] = pairs[i];
  __syncwarp();
}

__device__ __forceinline__ Complex multiply(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// exp(-2πi·fraction)
__device__ __forceinline__ Complex compute_root(float fraction) {
  Complex root;
  sincospif(-2 * fraction, &root.im, &root.re);
  return root;
}

// z · exp(-2πi·k / kSegment)
__device__ __forceinline__ Complex rotate(Complex z, int k, const Tables& tables) {
  if (k == 0) return z;
  if (k == kSegment / 4) return {z.im, -z.re};
  return multiply(z, tables.roots[k]);
}

// z = the DFT of load(first), load(first + step), ..., N points in all, by decimation in time.
template <int N, class Load>
__device__ __forceinline__ void compute_dft(Load load, const Tables& tables, Complex* z,
                                            int first = 0, int step = 1) {
  if constexpr (N == 1) {
    z[0] = load(first);
  } else {
    compute_dft<N / 2>(load, tables, z, first, 2 * step);
    compute_dft<N / 2>(load, tables, z + N / 2, first + step, 2 * step);
#pragma unroll
    for (int k = 0; k < N / 2; ++k) {
      const Complex even = z[k], odd = rotate(z[k + N / 2], k * kSegment / N, tables);
      z[k] = {even.re + odd.re, even.im + odd.im};
      z[k + N / 2] = {even.re - odd.re, even.im - odd.im};
    }
  }
}

// |z| to a few ulp, in half the instructions of hypotf. The scaling keeps the square a normal
// number for 2^-125 <= |z| < 2^128. An infinity gives NaN.
__device__ __forceinline__ float compute_magnitude(Complex z) {
  const bool large = fmaxf(fabsf(z.re), fabsf(z.im)) > 2;
  const float scale = large ? 0x1p-64f : 0x1p62f, re = z.re * scale, im = z.im * scale;
  const float square = re * re + im * im;
  return square * rsqrtf(fmaxf(square, 0x1p-126f)) * (large ? 0x1p64f : 0x1p-62f);
}

struct MirroredBins {
  float lower, upper;
};

// Twice the magnitudes of bins k and M - k of 2M real samples. `a` and `b` are entries k and M - k
// of the DFT of even + i·odd samples, and twiddle(z) = z · exp(-πi·k / M).
template <class Twiddle>
__device__ __forceinline__ MirroredBins unpack_bins(Complex a, Complex b, Twiddle twiddle) {
  const Complex even{a.re + b.re, a.im - b.im}, odd = twiddle(Complex{a.im + b.im, b.re - a.re});
  return {compute_magnitude({even.re + odd.re, even.im + odd.im}),
          compute_magnitude({even.re - odd.re, even.im - odd.im})};
}

// Calls store(bin, magnitude) for each bin of the tapered `frame`, once it has read all of it.
template <class Store>
__device__ __forceinline__ void compute_magnitudes(const Frame& frame, const Tables& tables,
                                                   Store store) {
  const auto load = [&](int i) {
    const Complex pair = frame[i];
    return Complex{pair.re * tables.half_taper[2 * i], pair.im * tables.half_taper[2 * i + 1]};
  };
  Complex z[kPairs];
  compute_dft<kPairs>(load, tables, z);
#pragma unroll
  for (int k = 0; k <= kPairs / 2; ++k) {
    const MirroredBins bins = unpack_bins(z[k], z[(kPairs - k) % kPairs],
                                          [&](Complex odd) { return rotate(odd, k, tables); });
    store(k, bins.lower);
    if (k < kPairs / 2) store(kPairs - k, bins.upper);
  }
}

}  // namespace judder::cuda
