#include "common/supervision.hpp"
#include "cuda/threads.cuh"

namespace judder::cuda {
namespace {

constexpr int kRows = kWarp;  // whose outputs a thread holds in its registers
constexpr int kOutputs = 16;  // whose residuals on those rows are in shared memory

__device__ float clamp(float x, float bound) { return fminf(fmaxf(x, -bound), bound); }

__device__ float sigmoid(float z) { return __fdividef(1, 1 + expf(-clamp(z, kSaturation))); }

// A thread a candidate, and a block for each part of the rows. `hidden` is read and written once.
__global__ void evaluate_tiles(Matrix<float> hidden, Vector<const float> bias,
                               Vector<const float> row_factors, Matrix<const double> residual,
                               View<float, 3> cross, Matrix<float> norms) {
  __shared__ float errors[kOutputs][kRows];
  const Index rows = hidden.shape[0], outputs = residual.shape[0], parts = norms.shape[0];
  const Index part = block() % parts, c = block() / parts * kThreads + thread();
  const bool live = c < hidden.shape[1];
  const float own_bias = live ? bias(c) : 0;
  for (Index q = 0; live && q < outputs; ++q) cross(part, q, c) = 0;
  float norm = 0;

  for (Index first = part * kRows; first < rows; first += parts * kRows) {
    const int height = live ? static_cast<int>(min(rows - first, Index{kRows})) : 0;
    float h[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) h[i] = i < height ? hidden(first + i, c) : 0;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      if (i < height)
        hidden(first + i, c) = h[i] = sigmoid(h[i] + own_bias) * row_factors(first + i);
      norm += h[i] * h[i];
    }
    for (Index some = 0; some < outputs; some += kOutputs) {
      const int count = static_cast<int>(min(outputs - some, Index{kOutputs}));
      const Index row = first + lane();
      for (int q = warp(); q < count; q += kWarps)
        errors[q][lane()] = row < rows ? static_cast<float>(residual(some + q, row)) : 0;
      __syncthreads();
      for (int q = 0; live && q < count; ++q) {
        float sum = 0;
#pragma unroll
        for (int i = 0; i < kRows; ++i) sum += errors[q][i] * h[i];
        cross(part, some + q, c) += sum;
      }
      __syncthreads();
    }
  }
  if (live) norms(part, c) = norm;
}

}  // namespace

template <class T>
void rescale(Stream stream, Matrix<const T> rows, Vector<const double> centre,
             Vector<const double> gain, Matrix<float> out, Vector<Index> broken) {
  each_cell(stream, rows.shape[0], rows.shape[1], [=] __device__(Index i, Index k) {
    const T value = rows(i, k);
    if (value - value != 0) broken(0) = 1;
    out(i, k) = clamp(static_cast<float>((value - centre(k)) * gain(k)), kLargestFeature);
  });
}

void evaluate(Stream stream, Matrix<float> hidden, Vector<const float> bias,
              Vector<const float> row_factors, Matrix<const double> residual, View<float, 3> cross,
              Matrix<float> norms) {
  launch(stream, norms.shape[0] * ceil_div(hidden.shape[1], kThreads), evaluate_tiles, hidden, bias,
         row_factors, residual, cross, norms);
}

template <class T>
void activate(Stream stream, Matrix<const float> products, Vector<const float> bias,
              Matrix<T> hidden) {
  each_cell(stream, hidden.shape[0], hidden.shape[1], [=] __device__(Index i, Index node) {
    hidden(i, node) = sigmoid(products(i, node) + bias(node));
  });
}

template void activate(Stream, Matrix<const float>, Vector<const float>, Matrix<float>);
template void activate(Stream, Matrix<const float>, Vector<const float>, Matrix<double>);
template void rescale(Stream, Matrix<const float>, Vector<const double>, Vector<const double>,
                      Matrix<float>, Vector<Index>);
template void rescale(Stream, Matrix<const double>, Vector<const double>, Vector<const double>,
                      Matrix<float>, Vector<Index>);

}  // namespace judder::cuda
