#include "common/views.hpp"
#include "cuda/fft.cuh"

namespace judder::cuda {
namespace {

// A warp a window. In float64 no square overflows.
__global__ void standardise_windows(Windows windows, Matrix<float> standard,
                                    Vector<float> log_rms) {
  const Index window = warp_in_grid(), length = windows.length();
  if (window >= windows.count()) return;
  const Vector<const float> samples = windows[window];
  const double origin = samples(0);  // which keeps an offset out of the sums
  double sum = 0, squares = 0;
#pragma unroll 8
  for (Index t = lane(); t < length; t += kWarp) {
    const double x = samples(t) - origin;
    sum += x;
    squares += x * x;
  }
  const double mean = over_warp<Sum>(sum) / length;
  const double spread = sqrt(over_warp<Sum>(squares) / length - mean * mean);
  const double rms = spread < kLeastRms ? kLeastRms : spread, gain = 1 / rms;  // NaN stays
  for (Index t = lane(); t < length; t += kWarp)
    standard(window, t) = static_cast<float>((samples(t) - origin - mean) * gain);
  if (lane() == 0) log_rms(window) = logf(static_cast<float>(rms));
}

// The index of at(index) among at(0) to at(count - 1) once sorted. NaN ranks as infinity and ties
// rank by index, so the ranks are a permutation.
template <class At>
__device__ int compute_rank(At at, int index, int count) {
  const float own = fminf(at(index), INFINITY);
  int rank = 0;
  for (int other = 0; other < count; ++other) {
    const float value = fminf(at(other), INFINITY);
    rank += other < index ? value <= own : value < own;
  }
  return rank;
}

// A frame writes the quantiles that have its rank, so each quantile is written once.
template <class At>
__device__ void write_quantiles(At at, int frame, int frames, Vector<const Index> ranks,
                                float log_rms, float* out, Index stride) {
  const float level = logf(at(frame) + kViewFloor) + log_rms;
  const int rank = compute_rank(at, frame, frames);
  for (Index q = 0; q < ranks.shape[0]; ++q)
    if (ranks(q) == rank) out[q * stride] = level;
}

// A thread a frame, and as many whole windows as fit in a block.
__global__ void rank_frames(Windows standard, Index hop, int count, Tables tables,
                            Vector<const Index> ranks, Vector<const float> log_rms,
                            View<float, 3> out) {
  __shared__ Frame frames[kThreads];
  const int windows = kThreads / count, frame = thread() % count;
  const Index window = block() * windows + thread() / count;
  load_frames(standard, min(window, out.shape[0] - 1), frame * hop, frames);
  Frame& own = frames[thread()];
  compute_magnitudes(own, tables, [&](int bin, float magnitude) { own[bin].re = magnitude; });
  __syncthreads();
  if (thread() >= windows * count || window >= out.shape[0]) return;
  const Frame* image = frames + thread() - frame;
  for (int bin = 0; bin < kBins; ++bin)
    write_quantiles([=](int other) { return image[other][bin].re; }, frame, count, ranks,
                    log_rms(window), &out(window, 0, bin), out.stride[1]);
}

}  // namespace

void standardise(Stream stream, Windows windows, Matrix<float> standard, Vector<float> log_rms) {
  launch(stream, ceil_div(windows.count(), kWarps), standardise_windows, windows, standard,
         log_rms);
}

void band_levels(Stream stream, Matrix<const float> magnitudes, Matrix<const Index> bands,
                 Matrix<float> out) {
  each_cell(stream, out.shape[0], out.shape[1], [=] __device__(Index window, Index band) {
    const Index from = bands(band, 0), to = bands(band, 1);
    const bool squared = bands(band, 2) == 2;
    float sum = 0;
    for (Index k = from; k < to; ++k) {
      const float magnitude = magnitudes(window, k);
      sum += squared ? magnitude * magnitude : magnitude;
    }
    const float mean = sum / static_cast<float>(to - from);
    out(window, band) = logf((squared ? sqrtf(mean) : mean) + kViewFloor);
  });
}

void sort_rows(Stream stream, Matrix<const float> rows, Matrix<float> out) {
  each_cell(stream, rows.shape[0], rows.shape[1], [=] __device__(Index row, Index column) {
    const int rank = compute_rank([&](int other) { return rows(row, other); },
                                  static_cast<int>(column), static_cast<int>(rows.shape[1]));
    out(row, rank) = rows(row, column);
  });
}

void quantiles(Stream stream, View<const float, 3> images, Vector<const Index> ranks,
               Vector<const float> log_rms, View<float, 3> out) {
  const Index bins = images.shape[1], frames = images.shape[2];
  each_cell(stream, images.shape[0] * bins, frames, [=] __device__(Index row, Index frame) {
    const Index window = row / bins, bin = row % bins;
    write_quantiles([&](int other) { return images(window, bin, other); }, static_cast<int>(frame),
                    static_cast<int>(frames), ranks, log_rms(window), &out(window, 0, bin),
                    out.stride[1]);
  });
}

void stft_quantiles(Stream stream, Windows standard, Index hop, Index frames,
                    Vector<const Index> ranks, Vector<const float> log_rms, View<float, 3> out) {
  if (frames < 1 || frames > kThreads) throw std::invalid_argument("the frames must fit a block");
  static const Tables tables;
  launch(stream, ceil_div(out.shape[0], kThreads / frames), rank_frames, standard, hop,
         static_cast<int>(frames), tables, ranks, log_rms, out);
}

}  // namespace judder::cuda
