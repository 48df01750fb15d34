#include "cpu/selection.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/supervision.hpp"

namespace judder::cpu {

std::vector<Index> select(Matrix<const double> cross, Vector<const double> norms,
                          Matrix<const double> gram, Matrix<const double> energy, Supervision rule,
                          Index max_count) {
  const Index output_count = cross.shape[0], candidate_count = cross.shape[1];
  std::vector<double> storage(output_count * candidate_count), residual_energy(output_count);
  std::vector<double> pivots(candidate_count), gains(candidate_count),
      reduction_ratios(candidate_count);
  std::vector<double> columns;  // the admitted columns of the Cholesky factor of `gram`
  const Matrix<double> dots{storage.data(), {output_count, candidate_count}, {candidate_count, 1}};
  double error = 0;
  for (Index c = 0; c < candidate_count; ++c) pivots[c] = gram.data ? gram(c, c) : norms(c);
  for (Index q = 0; q < output_count; ++q) {
    std::copy_n(&cross(q), candidate_count, &dots(q));
    residual_energy[q] = energy(gram.data ? 0 : 1, q);
    error += energy(1, q);
  }

  std::vector<Index> selected;
  while (std::ssize(selected) < max_count && error > rule.goal) {
    // ξ ≥ 0 says that the node removes a fraction 1 - r - μ of the squared residual, or more.
    double total = 0;
    std::ranges::fill(gains, 0.0);
    std::ranges::fill(reduction_ratios, std::numeric_limits<double>::max());
    for (Index q = 0; q < output_count; ++q) {
      if (residual_energy[q] <= 0) continue;
      total += residual_energy[q];
      const double *dot = &dots(q), inverse = 1 / residual_energy[q];
      for (Index c = 0; c < candidate_count; ++c) {
        gains[c] += dot[c] * dot[c];
        reduction_ratios[c] = std::min(reduction_ratios[c], dot[c] * dot[c] * inverse);
      }
    }
    for (Index c = 0; c < candidate_count; ++c) {
      const double inverse = pivots[c] > kLeastPivot * norms(c) ? 1 / pivots[c] : 0;
      gains[c] *= inverse;
      reduction_ratios[c] = rule.every_output ? reduction_ratios[c] * inverse : gains[c] / total;
    }

    Index best = -1;
    double max_gain = 0;
    for (Index step = 0; best < 0 && step < rule.contractions.shape[0]; ++step) {
      const double min_ratio = required_share(
          rule.contractions(step), rule.nodes + 1 + (gram.data ? std::ssize(selected) : 0));
      for (Index c = 0; c < candidate_count; ++c)
        if (reduction_ratios[c] >= min_ratio && gains[c] > max_gain) max_gain = gains[best = c];
    }
    if (best < 0) break;
    selected.push_back(best);
    if (std::ssize(selected) == max_count) break;
    if (!gram.data) {
      pivots[best] = 0;
      continue;
    }

    columns.insert(columns.end(), &gram(best), &gram(best) + candidate_count);
    double* column = columns.data() + columns.size() - candidate_count;
    for (const double* previous_column = columns.data(); previous_column < column;
         previous_column += candidate_count) {
      const double factor = previous_column[best];
      for (Index c = 0; c < candidate_count; ++c) column[c] -= factor * previous_column[c];
    }
    const double inverse = 1 / std::sqrt(pivots[best]);
    for (Index c = 0; c < candidate_count; ++c) {
      column[c] *= inverse;
      pivots[c] -= column[c] * column[c];
    }
    pivots[best] = 0;
    for (Index q = 0; q < output_count; ++q) {
      double* dot = &dots(q);
      const double projection = dot[best] * inverse;
      for (Index c = 0; c < candidate_count; ++c) dot[c] -= projection * column[c];
      residual_energy[q] -= projection * projection;
    }
    error -= max_gain;
  }
  return selected;
}

}  // namespace judder::cpu
