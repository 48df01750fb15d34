#include "cuda/fft.cuh"

namespace judder::cuda {
namespace {

// A thread a frame, so that a warp writes each bin to neighbouring addresses.
__global__ void transform_frames(Windows windows, Index start, Index hop, Tables tables,
                                 View<float, 3> out) {
  __shared__ Frame frames[kThreads];
  const Index window = thread_in_grid() / out.shape[2], frame = thread_in_grid() % out.shape[2];
  load_frames(windows, min(window, out.shape[0] - 1), start + frame * hop, frames);
  if (window >= out.shape[0]) return;
  float* column = &out(window, 0, frame);
  compute_magnitudes(frames[thread()], tables,
                     [&](int bin, float magnitude) { column[bin * out.stride[1]] = magnitude; });
}

// One frame of a window: zero beyond the window's ends, and untapered if `taper` is empty.
struct FrameSource {
  Vector<const float> samples, taper;
  Index begin;

  __device__ float load(Index i) const {
    const Index t = begin + i;
    if (t < 0 || t >= samples.shape[0]) return 0;
    return taper.shape[0] ? samples(t) * taper(i) : samples(t);
  }
};

// z[j] *= exp(-2πi·j·fraction). Each factor is a product of at most five exact roots.
__device__ __forceinline__ void apply_twiddles(Complex (&z)[kPairs], float fraction) {
  Complex roots[kPairs];
#pragma unroll
  for (int j = 1; j < kPairs; ++j) {
    const int low_bit = j & -j;
    roots[j] =
        j == low_bit ? compute_root(j * fraction) : multiply(roots[j - low_bit], roots[low_bit]);
    z[j] = multiply(z[j], roots[j]);
  }
}

template <int kGroup>
__device__ __forceinline__ void synchronise_group() {
  if constexpr (kGroup > kWarp)
    __syncthreads();
  else
    __syncwarp();
}

// tile[rank] = the 32-point DFT of every kGroup-th pair of samples from `rank` on, twiddled.
template <int kGroup>
__device__ __forceinline__ void transform_rows(FrameSource source, int rank, const Tables& tables,
                                               Frame* tile) {
  const auto& [samples, taper, begin] = source;
  const bool inside = begin >= 0 && begin + kGroup * kSegment <= samples.shape[0];
  const float* first = samples.data + (inside ? begin : 0);
  const auto is_packed = [](const float* data, Index stride) {
    return stride == 1 && reinterpret_cast<std::uintptr_t>(data) % sizeof(Complex) == 0;
  };
  Complex pairs[kPairs], z[kPairs];
  if (inside && is_packed(first, samples.stride[0]) && is_packed(taper.data, taper.stride[0])) {
#pragma unroll
    for (int j = 0; j < kPairs; ++j)
      pairs[j] = reinterpret_cast<const Complex*>(first)[rank + kGroup * j];
    if (taper.shape[0]) {
#pragma unroll
      for (int j = 0; j < kPairs; ++j) {
        const Complex factors = reinterpret_cast<const Complex*>(taper.data)[rank + kGroup * j];
        pairs[j] = {pairs[j].re * factors.re, pairs[j].im * factors.im};
      }
    }
  } else {
    // Through shared memory, so that the loop need not be unrolled to index registers.
#pragma unroll 4
    for (int j = 0; j < kPairs; ++j) {
      const int i = 2 * (rank + kGroup * j);
      tile[rank][j] = {source.load(i), source.load(i + 1)};
    }
#pragma unroll
    for (int j = 0; j < kPairs; ++j) pairs[j] = tile[rank][j];
  }
  compute_dft<kPairs>([&](int j) { return pairs[j]; }, tables, z);
  apply_twiddles(z, static_cast<float>(rank) / (kGroup * kPairs));
#pragma unroll
  for (int k = 0; k < kPairs; ++k) tile[rank][k] = z[k];
}

// Replaces each of the 32 columns of `tile` by its kGroup-point DFT. Above 32 points, one step of
// decimation in frequency splits a column between kGroup / 32 threads.
template <int kGroup>
__device__ __forceinline__ void transform_columns(int rank, const Tables& tables, Frame* tile) {
  constexpr int kRadix = kGroup < kPairs ? kGroup : kPairs, kSplit = kGroup / kRadix;
  const int residue = rank / kRadix;
#pragma unroll
  for (int first = 0; first < kPairs; first += kRadix) {
    const int column = first + rank % kRadix;
    Complex points[kRadix], z[kRadix];
#pragma unroll
    for (int m = 0; m < kRadix; ++m) points[m] = tile[m][column];
    if constexpr (kSplit > 1) {
#pragma unroll 1
      for (int part = 1; part < kSplit; ++part) {
        const Complex root = compute_root(static_cast<float>(part * residue) / kSplit);
#pragma unroll
        for (int m = 0; m < kRadix; ++m) {
          const Complex term = multiply(tile[part * kRadix + m][column], root);
          points[m] = {points[m].re + term.re, points[m].im + term.im};
        }
      }
      apply_twiddles(points, static_cast<float>(residue) / kGroup);
      __syncthreads();
    }
    compute_dft<kRadix>([&](int m) { return points[m]; }, tables, z);
#pragma unroll
    for (int k = 0; k < kRadix; ++k) tile[residue + kSplit * k][column] = z[k];
  }
}

// kGroup threads transform a frame of kGroup·64 samples as a (kGroup, 32) matrix of pairs, by the
// four-step FFT in shared memory. Global memory is read once and written once.
template <int kGroup>
__global__ void transform_long_frames(Windows windows, Index start, Index hop,
                                      Vector<const float> taper, Tables tables,
                                      View<float, 3> out) {
  constexpr int kPoints = kGroup * kPairs;
  __shared__ Frame rows[kThreads];
  const int rank = threadIdx.x % kGroup;
  Frame* tile = rows + thread() - rank;
  const Index index = thread_in_grid() / kGroup;
  const Index window = index / out.shape[2], frame = index % out.shape[2];
  transform_rows<kGroup>({windows[min(window, out.shape[0] - 1)], taper, start + frame * hop}, rank,
                         tables, tile);
  synchronise_group<kGroup>();
  transform_columns<kGroup>(rank, tables, tile);
  synchronise_group<kGroup>();
  if (window >= out.shape[0]) return;

  const Complex root = compute_root(static_cast<float>(rank) / (2 * kPoints));
  const auto get_point = [&](unsigned k) { return tile[k / kPairs % kGroup][k % kPairs]; };
  float* magnitudes = &out(window, 0, frame);
#pragma unroll
  for (int i = 0; i <= kPairs / 2; ++i) {
    const int k = rank + kGroup * i;
    if (k > kPoints / 2) break;
    const MirroredBins bins = unpack_bins(get_point(k), get_point(kPoints - k), [&](Complex odd) {
      return rotate(multiply(odd, root), i, tables);
    });
    magnitudes[k * out.stride[1]] = bins.lower / 2;
    if (i < kPairs / 2 && (k > 0 || out.shape[1] > kPoints))
      magnitudes[(kPoints - k) * out.stride[1]] = bins.upper / 2;
  }
}

template <int kGroup, class... Arguments>
void launch_long_frames(Stream stream, Index segment, Index frame_count, Arguments... arguments) {
  if constexpr (kGroup > kThreads)
    throw std::invalid_argument("segment must be a power of two from 128 to 8192");
  else if (segment != kGroup * kSegment)
    launch_long_frames<2 * kGroup>(stream, segment, frame_count, arguments...);
  else
    launch(stream, ceil_div(frame_count * kGroup, kThreads), transform_long_frames<kGroup>,
           arguments...);
}

void check_taper(Index segment, Vector<const float> taper) {
  if (taper.shape[0] != 0 && taper.shape[0] != segment)
    throw std::invalid_argument("taper must be empty or have the length of a segment");
}

}  // namespace

void stft(Stream stream, Windows windows, Index start, Index hop, View<float, 3> out) {
  static const Tables tables;
  launch(stream, ceil_div(out.shape[0] * out.shape[2], kThreads), transform_frames, windows, start,
         hop, tables, out);
}

void transform_power_of_two(Stream stream, Windows windows, Index segment, Index start, Index hop,
                            Vector<const float> taper, View<float, 3> out) {
  check_taper(segment, taper);
  if (out.shape[1] != segment / 2 && out.shape[1] != segment / 2 + 1)
    throw std::invalid_argument("out must have segment / 2 bins, or one more");
  static const Tables tables;
  launch_long_frames<2>(stream, segment, out.shape[0] * out.shape[2], windows, start, hop, taper,
                        tables, out);
}

void cut_frames(Stream stream, Windows windows, Index segment, Index start, Index hop,
                Vector<const float> taper, View<Complex, 3> out) {
  check_taper(segment, taper);
  const Index frame_count = out.shape[1];
  const bool packed = segment > out.shape[2];
  each_cell(stream, out.shape[0] * frame_count, out.shape[2], [=] __device__(Index row, Index i) {
    const Index window = row / frame_count, frame = row % frame_count;
    const FrameSource source{windows[window], taper, start + frame * hop};
    out(window, frame, i) =
        packed ? Complex{source.load(2 * i), source.load(2 * i + 1)} : Complex{source.load(i), 0};
  });
}

void store_magnitudes(Stream stream, View<const Complex, 3> spectra, Index segment,
                      View<float, 3> out) {
  const Index frame_count = spectra.shape[1], points = spectra.shape[2], bin_count = out.shape[1];
  const bool packed = segment > points;
  const Index column_count = packed ? points / 2 + 1 : bin_count;
  each_cell(stream, out.shape[0] * frame_count, column_count, [=] __device__(Index row, Index k) {
    const Index window = row / frame_count, frame = row % frame_count;
    const Complex z = spectra(window, frame, k);
    if (!packed) {
      out(window, k, frame) = compute_magnitude(z);
      return;
    }
    const Complex root = compute_root(static_cast<float>(k) / static_cast<float>(segment));
    const MirroredBins bins = unpack_bins(z, spectra(window, frame, k ? points - k : 0),
                                          [=](Complex odd) { return multiply(odd, root); });
    out(window, k, frame) = bins.lower / 2;
    if (points - k > k && points - k < bin_count) out(window, points - k, frame) = bins.upper / 2;
  });
}

}  // namespace judder::cuda
