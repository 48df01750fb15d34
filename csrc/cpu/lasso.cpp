#include "cpu/lasso.hpp"

#include <algorithm>
#include <cmath>

#include "common/supervision.hpp"
#include "cpu/products.hpp"
#include "cpu/simd.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {

void descend(Matrix<const double> gram, Matrix<const double> cross, Vector<const double> energy,
             double alpha, Index sweeps, Matrix<double> weights, Matrix<double> report) {
  const Index output_count = weights.shape[0], node_count = weights.shape[1],
              pitch = round_up(node_count, 8);
  Aligned<double> storage(output_count * pitch);
  const Matrix<double> correlations{storage.data(), {output_count, node_count}, {pitch, 1}};  // Hᵀe
  for (Index q = 0; q < output_count; ++q) std::copy_n(&cross(q), node_count, &correlations(q));
  subtract_product(correlations, weights, gram);

  // The outputs of a task share each row of the Gram matrix while it is in cache.
  const Index task_count = std::min<Index>(output_count, num_threads());
  parallel_for(task_count, 8.0 * sweeps * output_count * node_count * node_count, [&](Index task) {
    for (Index sweep = 0; sweep < sweeps; ++sweep)
      for (Index j = 0; j < node_count; ++j) {
        const double* row = &gram(j);
        for (Index q = output_count * task / task_count; q < output_count * (task + 1) / task_count;
             ++q) {
          double* correlation = &correlations(q);
          const double old_weight = weights(q, j);
          const double new_weight =
              row[j] > 0 ? soft_threshold(correlation[j] + row[j] * old_weight, row[j], alpha) : 0;
          if (new_weight == old_weight) continue;
          weights(q, j) = new_weight;
          for (Index k = 0; k < node_count; ++k)
            correlation[k] -= (new_weight - old_weight) * row[k];
        }
      }
  });

  for (Index q = 0; q < output_count; ++q) {
    double error = energy(q), max_correlation = 0, weighted_correlation = 0, l1_norm = 0;
    for (Index j = 0; j < node_count; ++j) {
      error -= weights(q, j) * (cross(q, j) + correlations(q, j));
      max_correlation = std::max(max_correlation, std::abs(correlations(q, j)));
      weighted_correlation += weights(q, j) * correlations(q, j);
      l1_norm += std::abs(weights(q, j));
    }
    report(0, q) = error + alpha * l1_norm;
    report(1, q) = duality_gap(error, max_correlation, weighted_correlation, l1_norm, alpha);
  }
}

}  // namespace judder::cpu
