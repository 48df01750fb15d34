#include "cpu/attention.hpp"

#include <cmath>
#include <span>

#include "cpu/threads.hpp"
#include "cpu/tokens.hpp"

namespace judder::cpu {
namespace {

constexpr double kCostPerFeature = 8;  // for each query and key
const float kScoreScale = 1 / std::sqrt(static_cast<float>(kHeadSize));

// One head's columns. Their count and stride are constants, so loops over them unroll.
template <class T>
Matrix<T> get_head(View<T, 3> stack, Index window, Index column) {
  return {&stack(window, 0, column), {stack.shape[1], kHeadSize}, {stack.stride[1], 1}};
}

// out[t] = rows(t, ·) · features
void dot_rows(Matrix<const float> rows, const Floats* features, Floats* out) {
  for (Index t = 0; t < rows.shape[0]; ++t) {
    Floats sum(0);
    unroll<kHeadSize>([&](int f) { sum = fma(Floats(rows(t, f)), features[f], sum); });
    out[t] = sum;
  }
}

// out(first + i, ·) = Σ lane i of weights[t] × rows(t, ·)
void mix_rows(Matrix<const float> rows, const Floats* weights, Index first, Matrix<float> out) {
  Floats sums[kHeadSize] = {};
  add_product({rows.data, {kHeadSize, rows.shape[0]}, {1, rows.stride[0]}}, weights, sums);
  store_tokens(sums, first, out);
}

// out(t, ·) += Σ lane i of weights[t] × rows(first + i, ·)
void scatter_add_rows(Matrix<const float> rows, const Floats* weights, Index first,
                      Matrix<float> out) {
  using Part = xsimd::make_sized_batch_t<float, std::min(kWidth, kHeadSize)>;
  for (Index f = 0; f < kHeadSize; f += Part::size) {
    Part parts[kWidth] = {};
    for (Index i = 0; i < std::min(kWidth, rows.shape[0] - first); ++i)
      parts[i] = Part::load_unaligned(&rows(first + i, f));
    for (Index t = 0; t < out.shape[0]; ++t) {
      const float* lanes = reinterpret_cast<const float*>(weights + t);
      Part sum = Part::load_unaligned(&out(t, f));
      unroll<kWidth>([&](int i) { sum = fma(Part(lanes[i]), parts[i], sum); });
      sum.store_unaligned(&out(t, f));
    }
  }
}

// softmax(q·k / √d) of equation 6, with the queries from `first` on in the lanes.
void compute_attention_weights(Matrix<const float> queries, Index first, Matrix<const float> keys,
                               Floats* weights) {
  Floats query[kHeadSize];
  load_tokens(queries, first, query);
  dot_rows(keys, query, weights);
  const std::span scores(weights, keys.shape[0]);
  Floats max_score = scores[0], total(0);
  for (const Floats& score : scores) max_score = max(max_score, score);
  // The floor keeps slow subnormal numbers out of the products that follow.
  for (Floats& score : scores)
    total += score = exp(max((score - max_score) * kScoreScale, Floats(-30)));
  const Floats inverse_total = 1.0f / total;
  for (Floats& score : scores) score *= inverse_total;
}

JUDDER_FLATTEN void run_forward(View<const float, 3> projected, Index i, View<float, 3> mixed) {
  const Index width = mixed.shape[2];
  Features weights(projected.shape[1]);
  for (Index q = 0; q < width; q += kHeadSize) {
    const Index k = width + q, v = width + k;
    for (Index first = 0; first < mixed.shape[1]; first += kWidth) {
      compute_attention_weights(get_head(projected, i, q), first, get_head(projected, i, k),
                                weights.data());
      mix_rows(get_head(projected, i, v), weights.data(), first, get_head(mixed, i, q));
    }
  }
}

JUDDER_FLATTEN void run_backward(View<const float, 3> projected, View<const float, 3> upstream,
                                 Index i, View<float, 3> gradient) {
  const Index tokens = projected.shape[1], width = upstream.shape[2];
  Features memory(2 * tokens);
  Floats *weights = memory.data(), *score_gradients = weights + tokens;
  for (Index q = 0; q < width; q += kHeadSize) {
    const Index k = width + q, v = width + k;
    for (Index first = 0; first < upstream.shape[1]; first += kWidth) {
      compute_attention_weights(get_head(projected, i, q), first, get_head(projected, i, k),
                                weights);
      Floats output_gradient[kHeadSize], mean(0);
      load_tokens(get_head(upstream, i, q), first, output_gradient);
      dot_rows(get_head(projected, i, v), output_gradient, score_gradients);
      // Backpropagate through the softmax to the products of queries and keys.
      for (Index t = 0; t < tokens; ++t) mean += weights[t] * score_gradients[t];
      for (Index t = 0; t < tokens; ++t)
        score_gradients[t] = (score_gradients[t] - mean) * weights[t] * kScoreScale;
      mix_rows(get_head(projected, i, k), score_gradients, first, get_head(gradient, i, q));
      scatter_add_rows(get_head(projected, i, q), score_gradients, first, get_head(gradient, i, k));
      scatter_add_rows(get_head(upstream, i, q), weights, first, get_head(gradient, i, v));
    }
  }
}

double estimate_cost(View<const float, 3> projected, View<const float, 3> mixed) {
  return kCostPerFeature * projected.shape[1] * mixed.shape[0] * mixed.shape[1] * mixed.shape[2];
}

}  // namespace

void attend(View<const float, 3> projected, View<float, 3> mixed) {
  parallel_for(projected.shape[0], estimate_cost(projected, mixed),
               [&](Index i) { run_forward(projected, i, mixed); });
}

void attend_backward(View<const float, 3> projected, View<const float, 3> upstream,
                     View<float, 3> gradient) {
  parallel_for(projected.shape[0], 2 * estimate_cost(projected, upstream),
               [&](Index i) { run_backward(projected, upstream, i, gradient); });
}

}  // namespace judder::cpu
