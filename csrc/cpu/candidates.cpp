#include "cpu/candidates.hpp"

#include "common/supervision.hpp"
#include "cpu/simd.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

template <class Body>
void for_each_candidate(Matrix<const float> weights, Body body) {
  constexpr Index kCandidatesPerTask = 8;
  const Index count = weights.shape[0];
  parallel_for(ceil_div(count, kCandidatesPerTask), 20.0 * count * weights.shape[1],
               [&](Index group) {
                 for (Index c = group * kCandidatesPerTask;
                      c < std::min(count, (group + 1) * kCandidatesPerTask); ++c)
                   body(c);
               });
}

float compute_dot(const float* left, const float* right, Index length) {
  Batch<float> sums(0);
  Index k = 0;
  for (; k + kLanes<float> <= length; k += kLanes<float>)
    sums = fma(xsimd::load_unaligned(left + k), xsimd::load_unaligned(right + k), sums);
  float total = reduce_add(sums);
  for (; k < length; ++k) total += left[k] * right[k];
  return total;
}

}  // namespace

void uniform_weights(std::uint64_t seed, float scale, Matrix<float> weights) {
  for_each_candidate(weights, [=](Index c) {
    float* to = &weights(c);
    const auto node = static_cast<std::uint32_t>(c);
    const auto features = static_cast<std::uint32_t>(weights.shape[1]);
    for (std::uint32_t k = 0; k < features; ++k) to[k] = scale * uniform_weight(seed, node, k);
  });
}

void pair_weights(Matrix<const float> rows, Matrix<const Index> pairs, float scale, float floor,
                  Matrix<float> weights) {
  const Index features = rows.shape[1];
  for_each_candidate(weights, [=](Index c) {
    const float *first = &rows(pairs(0, c)), *second = &rows(pairs(1, c));
    float* to = &weights(c);
    for (Index k = 0; k < features; ++k) to[k] = first[k] - second[k];
    const float factor = scale / (compute_dot(to, to, features) + floor);
    for (Index k = 0; k < features; ++k) to[k] *= factor;
  });
}

void bilinear_weights(Matrix<const float> left, Matrix<const float> right, Matrix<float> weights) {
  const Index columns = right.shape[1];
  for_each_candidate(weights, [=](Index c) {
    const float* v = &right(c);
    for (Index i = 0; i < left.shape[1]; ++i) {
      const float u = left(c, i);
      float* to = &weights(c, i * columns);
      for (Index j = 0; j < columns; ++j) to[j] = u * v[j];
    }
  });
}

void centred_bias(Matrix<const float> rows, Matrix<const Index> pairs, Matrix<const float> weights,
                  Vector<float> bias) {
  for_each_candidate(weights, [=](Index c) {
    const auto project_endpoint = [&](int end) {
      return compute_dot(&weights(c), &rows(pairs(end, c)), rows.shape[1]);
    };
    bias(c) = pairs(0, c) == pairs(1, c) ? -project_endpoint(0)
                                         : -(project_endpoint(0) + project_endpoint(1)) / 2;
  });
}

}  // namespace judder::cpu
