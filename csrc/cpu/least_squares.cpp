#include "cpu/least_squares.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/products.hpp"
#include "cpu/threads.hpp"
#include "cpu/tiles.hpp"

namespace judder::cpu {
namespace {

// One pass of Gram-Schmidt loses orthogonality as 1e-16 times the squared condition number.
constexpr double kSquaredConditionForOnePass = 1e8;

struct ScratchMatrix : Matrix<double> {
  ScratchMatrix(Index rows, Index columns)
      : Matrix<double>{nullptr, {rows, columns}, {columns, 1}}, storage(rows * columns) {
    data = storage.data();
  }
  std::vector<double> storage;
};

double compute_squared_norm(const double* values, Index length) {
  double total = 0;
  const Matrix<const double> row{values, {1, length}, {length, 1}};
  add_dots(row, row, {&total, {1, 1}, {1, 1}});
  return total;
}

// Cholesky QR in place. Only rounding can take a squared pivot below `floor`, so it is clamped.
void orthonormalise_rows(Matrix<double> block, double floor) {
  const Index count = block.shape[0], length = block.shape[1];
  ScratchMatrix factor(count, count);
  dots(block, block, factor);
  for (Index i = 0; i < count; ++i)
    for (Index j = 0; j <= i; ++j) {
      double remainder_term = factor(i, j);
      for (Index k = 0; k < j; ++k) remainder_term -= factor(i, k) * factor(j, k);
      factor(i, j) =
          j < i ? remainder_term / factor(j, j) : std::sqrt(std::max(remainder_term, floor));
    }

  constexpr Index kColumnsPerTask = 256;
  parallel_for(ceil_div(length, kColumnsPerTask), 2.0 * count * count * length, [&](Index task) {
    const auto part = block.slice(1, task * kColumnsPerTask,
                                  std::min(kColumnsPerTask, length - task * kColumnsPerTask));
    for (Index first = 0; first < count; first += kTileRows) {
      const Index height = std::min<Index>(kTileRows, count - first);
      subtract_product(part.slice(0, first, height),
                       factor.slice(0, first, height).slice(1, 0, first), part.slice(0, 0, first));
      for (Index i = first; i < first + height; ++i) {
        double* row = &part(i);
        for (Index j = first; j < i; ++j) {
          const double *other = &part(j), weight = factor(i, j);
          for (Index k = 0; k < part.shape[1]; ++k) row[k] -= weight * other[k];
        }
        const double inverse = 1 / factor(i, i);
        for (Index k = 0; k < part.shape[1]; ++k) row[k] *= inverse;
      }
    }
  });
}

}  // namespace

void gather(Matrix<const float> hidden, Vector<const Index> columns, Matrix<double> out) {
  constexpr Index kBlockRows = 64;
  const Index rows = hidden.shape[0], count = columns.shape[0];
  parallel_for(ceil_div(rows, kBlockRows), 50.0 * rows * count, [&](Index block) {
    const Index end = std::min(rows, (block + 1) * kBlockRows);
    for (Index c = 0; c < count; ++c) {
      const float* from = &hidden(0, columns(c));
      double* to = &out(c);
      for (Index i = block * kBlockRows; i < end; ++i) to[i] = from[i * hidden.stride[0]];
    }
  });
}

void extend(Matrix<double> basis, Matrix<const double> overlap, double ridge,
            Matrix<double> residual, Matrix<double> energy, Vector<double> errors) {
  const Index added_count = overlap.shape[0], known_count = overlap.shape[1],
              nodes = known_count + added_count;
  const Index rows = basis.shape[1] - nodes, outputs = residual.shape[0];
  const auto previous_basis = basis.slice(0, 0, known_count),
             block = basis.slice(0, known_count, added_count);

  double max_squared_norm = 0;
  for (Index i = 0; i < added_count; ++i) {
    max_squared_norm = std::max(max_squared_norm, compute_squared_norm(&block(i), rows));
    std::fill_n(&block(i, rows), nodes, 0.0);
    block(i, rows + known_count + i) = std::sqrt(ridge);
  }
  subtract_product(block, overlap, previous_basis);
  orthonormalise_rows(block, ridge);

  // The last entries of the basis are √ridge·R⁻¹, which shows how ill-conditioned H has become.
  double inverse = 0;
  for (Index i = 0; i < added_count; ++i)
    inverse = std::max(inverse, compute_squared_norm(&block(i, rows), nodes) / ridge);
  if (static_cast<double>(nodes) * max_squared_norm * inverse > kSquaredConditionForOnePass) {
    ScratchMatrix remainder(added_count, known_count);
    dots(block, previous_basis, remainder);
    subtract_product(block, remainder, previous_basis);
    orthonormalise_rows(block, 1e-16);
  }

  ScratchMatrix projections(outputs, added_count);
  dots(residual, block, projections);
  subtract_product(residual, projections, block);

  // Iterate backwards from the last node, so that a small error is not a difference of large ones.
  std::fill_n(errors.data, added_count, 0.0);
  for (Index q = 0; q < outputs; ++q) {
    std::vector<double> penalised(&residual(q, rows), &residual(q, rows) + nodes);
    energy(1, q) = compute_squared_norm(&residual(q), rows);
    double objective = energy(0, q) = energy(1, q) + compute_squared_norm(penalised.data(), nodes);
    errors(added_count - 1) += energy(1, q);
    for (Index i = added_count - 1; i > 0; --i) {
      const double *row = &block(i, rows), weight = projections(q, i);
      for (Index k = 0; k < nodes; ++k) penalised[k] += weight * row[k];
      objective += weight * weight;
      errors(i - 1) += std::max(0.0, objective - compute_squared_norm(penalised.data(), nodes));
    }
  }
}

}  // namespace judder::cpu
