#include "cpu/experts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <stdexcept>

#include "cpu/threads.hpp"
#include "cpu/tiles.hpp"

namespace judder::cpu {
namespace {

using Floats = Batch<float>;
constexpr Index kWidth = kLanes<float>, kBlockRows = 8 * kTileRows;
constexpr int kAccumulatorCount = 8;  // independent sums, which hide the latency of a multiply-add

Matrix<float> reserve_matrix(Aligned<float>& memory, Index rows, Index columns) {
  const Index pitch = round_up(columns, kWidth);
  if (std::ssize(memory) < rows * pitch) memory.resize(rows * pitch);
  return {memory.data(), {rows, columns}, {pitch, 1}};
}

// Every tile adds a row's terms in the same order, so no result depends on its batch.
Matrix<float> apply_layer(const Layer& layer, Matrix<const float> x, Aligned<float>& memory) {
  const auto out = reserve_matrix(memory, x.shape[0], layer.outputs);
  const bool is_single_row = x.shape[0] == 1;
  for (Index column = 0; column < layer.pitch;
       column += (is_single_row ? kAccumulatorCount : kTileVectors) * kWidth) {
    const auto load_weights = [from = layer.lines.data() + column, pitch = layer.pitch](Index k,
                                                                                        int v) {
      return Floats::load_unaligned(from + k * pitch + v * kWidth);
    };
    const auto store_output = [&](Index i, int v, Floats sum) {
      (sum + load_weights(layer.inputs, v)).store_aligned(&out(i, column + v * kWidth));
    };
    const Index vectors = (layer.pitch - column) / kWidth;
    if (is_single_row) {
      with_constant<kAccumulatorCount>(vectors, [&](auto count) {
        multiply_tile<1, decltype(count)::value>(x, 0, load_weights, store_output);
      });
    } else {
      multiply_strip(x, vectors, load_weights, store_output);
    }
  }
  return out;
}

Matrix<const float> get_last_columns(Matrix<const float> z, Index count) {
  return z.slice(1, z.shape[1] - count, count);
}

std::span<float> get_row(Matrix<float> matrix, Index i) {
  return {&matrix(i), static_cast<std::size_t>(matrix.shape[1])};
}

// Per-thread buffers for passing a block of rows through the gate and the experts.
class MixtureWorkspace {
 public:
  void predict_block(const Mixture& mixture, Matrix<const float> rows,
                     Matrix<double> probabilities) {
    const Index count = rows.shape[0];
    const auto gate_logits = compute_logits(mixture.gate, project_rows(mixture.gate, rows));
    Index route_indices[kBlockRows];
    for (Index i = 0; i < count; ++i)
      route_indices[i] = std::max_element(&gate_logits(i), &gate_logits(i) + gate_logits.shape[1]) -
                         &gate_logits(i);
    for (Index route = 0; route < std::ssize(mixture.routes); ++route) {
      pending_rows_.clear();
      for (Index i = 0; i < count; ++i)
        if (route_indices[i] == route) pending_rows_.push_back(i);
      const auto& experts = mixture.routes[route];
      for (auto index = experts.begin(); !pending_rows_.empty(); ++index)
        apply_expert(mixture.experts[*index], index + 1 == experts.end(), rows, probabilities);
    }
  }

 private:
  // Predicts the pending rows within the expert's acceptance radius, or all of them if `is_last`.
  void apply_expert(const Expert& expert, bool is_last, Matrix<const float> rows,
                    Matrix<double> out) {
    const auto x = reserve_matrix(gathered_, std::ssize(pending_rows_), rows.shape[1]);
    for (Index i = 0; i < x.shape[0]; ++i) std::copy_n(&rows(pending_rows_[i]), x.shape[1], &x(i));
    const auto z = project_rows(expert, x);
    const auto projections = get_last_columns(z, expert.reach.inputs);
    const auto radius_terms =
        apply_layer(expert.reach, projections.slice(0, 0, is_last ? 0 : x.shape[0]), activations_);
    const auto is_in_distribution = [&](Index i) {
      const float squared_norm = std::inner_product(
          &projections(i), &projections(i) + projections.shape[1], &projections(i), 0.f);
      return std::ranges::any_of(get_row(radius_terms, i), [&](float radius_term) {
        return squared_norm + radius_term <= 0;
      });
    };
    Index accepted_rows[kBlockRows], count = 0, remaining_count = 0;
    for (Index i = 0; i < x.shape[0]; ++i) {
      if (is_last || is_in_distribution(i)) {
        if (count < i) std::ranges::copy(get_row(z, i), &z(count));
        accepted_rows[count++] = pending_rows_[i];
      } else {
        pending_rows_[remaining_count++] = pending_rows_[i];
      }
    }
    pending_rows_.resize(remaining_count);
    const auto scores = compute_logits(expert, z.slice(0, 0, count));
    for (Index i = 0; i < count; ++i) {
      const float max_logit = std::ranges::max(get_row(scores, i));
      double total = 0;
      for (float& score : get_row(scores, i)) total += score = std::exp(score - max_logit);
      for (Index k = 0; k < scores.shape[1]; ++k) out(accepted_rows[i], k) = scores(i, k) / total;
    }
  }

  Matrix<float> project_rows(const Expert& expert, Matrix<const float> x) {
    const auto z = apply_layer(expert.projection, x, projected_);
    for (Index i = 0; i < z.shape[0]; ++i)
      if (!std::isfinite(z(i))) throw std::invalid_argument("The input holds NaN or infinity.");
    return z;
  }

  Matrix<float> compute_logits(const Expert& expert, Matrix<const float> z) {
    const auto nodes =
        apply_layer(expert.hidden, get_last_columns(z, expert.hidden.inputs), activations_);
    for (Index offset = 0; offset < z.shape[0] * nodes.stride[0]; offset += kWidth)
      (1.f / (1.f + exp(-Floats::load_aligned(&activations_[offset]))))
          .store_aligned(&activations_[offset]);
    const auto scores = apply_layer(expert.output, nodes, scores_);
    for (Index i = 0; i < z.shape[0]; ++i)
      for (Index k = 0; k < scores.shape[1]; ++k) scores(i, k) += z(i, k);
    return scores;
  }

  std::vector<Index> pending_rows_;
  Aligned<float> gathered_, projected_, activations_, scores_;
};

}  // namespace

Layer::Layer(Matrix<const float> matrix)
    : inputs(matrix.shape[0] - 1),
      outputs(matrix.shape[1]),
      pitch(round_up(outputs, kWidth)),
      lines((inputs + 1) * pitch) {
  for (Index k = 0; k <= inputs; ++k)
    for (Index j = 0; j < outputs; ++j) lines[k * pitch + j] = matrix(k, j);
}

void consult(const Mixture& mixture, Matrix<const float> rows, Matrix<double> probabilities) {
  const Index count = rows.shape[0];
  const double cost = 8.0 * count * mixture.experts[0].projection.lines.size();
  parallel_for(ceil_div(count, kBlockRows), cost, [&](Index block) {
    thread_local MixtureWorkspace workspace;
    const Index first = block * kBlockRows, size = std::min(kBlockRows, count - first);
    workspace.predict_block(mixture, rows.slice(0, first, size),
                            probabilities.slice(0, first, size));
  });
}

}  // namespace judder::cpu
