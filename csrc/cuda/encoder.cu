#include "cuda/threads.cuh"

namespace judder::cuda {
namespace {

static_assert(kTokenWidth == kWarp, "a lane holds one feature of a token");
constexpr int kHeadSize = 8, kHeadCount = kTokenWidth / kHeadSize;

// A warp a token.
__global__ void normalise_each_token(Matrix<const float> tokens, Matrix<float> out) {
  const Index token = warp_in_grid();
  if (token >= tokens.shape[0]) return;
  const float value = tokens(token, lane());
  const float deviation = value - over_warp<Sum>(value) / kTokenWidth;
  const float variance = over_warp<Sum>(deviation * deviation) / kTokenWidth;
  out(token, lane()) = deviation / sqrtf(variance + 1e-5f);  // torch's epsilon
}

// A thread for each query and head, with a running maximum and sum for the softmax. The lanes of a
// warp mostly share a window, so they load the same keys and values.
__global__ void attend_each_query(View<const float, 3> projected, View<float, 3> mixed) {
  const Index query_count = mixed.shape[1], index = thread_in_grid() / kHeadCount;
  const Index window = index / query_count, token = index % query_count;
  if (window >= mixed.shape[0]) return;
  struct alignas(16) Head {
    float values[kHeadSize];
  };
  const int head = thread() % kHeadCount;
  const auto load_head = [&](Index row, int part) {
    return reinterpret_cast<const Head*>(&projected(window, row))[part * kHeadCount + head];
  };
  const Head query = load_head(token, 0);
  float largest = -INFINITY, total = 0, sums[kHeadSize] = {};
  for (Index other = 0; other < projected.shape[1]; ++other) {
    const Head key = load_head(other, 1), value = load_head(other, 2);
    float logit = 0;
#pragma unroll
    for (int f = 0; f < kHeadSize; ++f) logit += query.values[f] * key.values[f];
    logit *= 1 / sqrtf(kHeadSize);
    const float new_largest = fmaxf(largest, logit);
    const float decay = expf(largest - new_largest), weight = expf(logit - new_largest);
    largest = new_largest;
    total = total * decay + weight;
#pragma unroll
    for (int f = 0; f < kHeadSize; ++f) sums[f] = sums[f] * decay + weight * value.values[f];
  }
#pragma unroll
  for (int f = 0; f < kHeadSize; ++f) mixed(window, token, head * kHeadSize + f) = sums[f] / total;
}

}  // namespace

void normalise_tokens(Stream stream, Matrix<const float> tokens, Matrix<float> out) {
  launch(stream, ceil_div(tokens.shape[0], kWarps), normalise_each_token, tokens, out);
}

void attend(Stream stream, View<const float, 3> projected, View<float, 3> mixed) {
  if (projected.stride[2] != 1 || projected.stride[1] % 4 || projected.stride[0] % 4 ||
      reinterpret_cast<std::uintptr_t>(projected.data) % 16)
    throw std::invalid_argument("the rows of projected must be contiguous and 16-byte aligned");
  launch(stream, ceil_div(mixed.shape[0] * mixed.shape[1] * kHeadCount, kThreads),
         attend_each_query, projected, mixed);
}

void apply_gelu(Stream stream, Matrix<float> values) {
  each_cell(stream, values.shape[0], values.shape[1], [=] __device__(Index row, Index column) {
    const float x = values(row, column);
    values(row, column) = x * (0.5f + 0.5f * erff(x * sqrtf(0.5f)));
  });
}

void score_supports(Stream stream, Matrix<const float> embeddings, Matrix<const float> supports,
                    Vector<const Index> boundaries, Vector<const float> head,
                    Matrix<float> scores) {
  each_cell(stream, scores.shape[0], scores.shape[1], [=] __device__(Index row, Index label) {
    float largest = -INFINITY;
    for (Index support = boundaries(label); support < boundaries(label + 1); ++support) {
      float logit = head(kTokenWidth);
      for (int f = 0; f < kTokenWidth; ++f)
        logit += head(f) * fabsf(embeddings(row, f) - supports(support, f));
      if (!(logit <= largest)) largest = logit;  // propagates a NaN embedding
    }
    scores(row, label) = largest;
  });
}

}  // namespace judder::cuda
