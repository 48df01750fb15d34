#include "cuda/threads.cuh"

namespace judder::cuda {
namespace {

// Square tiles turn in shared memory, so that a warp reads within a row and writes along one.
__global__ void gather_tiles(Matrix<const float> hidden, Vector<const Index> columns,
                             Matrix<double> out) {
  __shared__ float tile[kWarp][kWarp + 1];
  const Index rows = hidden.shape[0], count = columns.shape[0], across = ceil_div(count, kWarp);
  const Index row = block() / across * kWarp, first = block() % across * kWarp;
  const Index column = columns(min(first + lane(), count - 1));
#pragma unroll
  for (int step = 0; step < kWarp; step += kWarps)
    tile[step + warp()][lane()] = hidden(min(row + step + warp(), rows - 1), column);
  __syncthreads();
  for (int c = warp(); c < kWarp; c += kWarps)
    if (first + c < count && row + lane() < rows) out(first + c, row + lane()) = tile[lane()][c];
}

// One block, a column at a time and a thread a row. The matrix is small and stays in the cache.
__global__ void factorise(Matrix<double> gram, double floor) {
  const Index count = gram.shape[0];
  for (Index j = 0; j < count; ++j) {
    for (Index i = j + thread(); i < count; i += kThreads) {
      double rest = gram(i, j);
      for (Index k = 0; k < j; ++k) rest -= gram(i, k) * gram(j, k);
      gram(i, j) = i == j ? sqrt(fmax(rest, floor)) : rest;
    }
    __syncthreads();
    for (Index i = j + 1 + thread(); i < count; i += kThreads) gram(i, j) /= gram(j, j);
    __syncthreads();
  }
}

// A thread a column, in tiles of kTileRows rows that stay in its registers.
__global__ void substitute_columns(Matrix<const double> factor, Matrix<double> rows) {
  constexpr int kTileRows = 16;
  __shared__ double square[kTileRows][kTileRows];
  const Index count = rows.shape[0], column = min(thread_in_grid(), rows.shape[1] - 1);
  const bool live = thread_in_grid() < rows.shape[1];
  const auto load_tile = [&](Index first, double (&tile)[kTileRows]) {
#pragma unroll
    for (int i = 0; i < kTileRows; ++i)
      tile[i] = live && first + i < count ? rows(first + i, column) : 0;
  };
  // Beyond `count` the factor continues as the identity.
  const auto load_square = [&](Index first_row, Index first_column) {
    __syncthreads();
    for (int cell = thread(); cell < kTileRows * kTileRows; cell += kThreads) {
      const Index i = first_row + cell / kTileRows, j = first_column + cell % kTileRows;
      square[cell / kTileRows][cell % kTileRows] = i < count && j <= i ? factor(i, j) : i == j;
    }
    __syncthreads();
  };
  for (Index first = 0; first < count; first += kTileRows) {
    double tile[kTileRows], solved[kTileRows];
    load_tile(first, tile);
    for (Index earlier = 0; earlier < first; earlier += kTileRows) {
      load_tile(earlier, solved);
      load_square(first, earlier);
#pragma unroll
      for (int i = 0; i < kTileRows; ++i)
#pragma unroll
        for (int j = 0; j < kTileRows; ++j) tile[i] -= square[i][j] * solved[j];
    }
    load_square(first, first);
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
#pragma unroll
      for (int j = 0; j < i; ++j) tile[i] -= square[i][j] * tile[j];
      tile[i] /= square[i][i];
      if (live && first + i < count) rows(first + i, column) = tile[i];
    }
  }
}

// The squared norm of the block's row.
__device__ double sum_row_squares(Matrix<const double> rows) {
  double sum = 0;
#pragma unroll 16
  for (Index k = thread(); k < rows.shape[1]; k += kThreads)
    sum += rows(block(), k) * rows(block(), k);
  return over_block<Sum>(sum);
}

__global__ void store_row_squares(Matrix<const double> rows, Vector<double> out) {
  const double sum = sum_row_squares(rows);
  if (thread() == 0) out(block()) = sum;
}

// A block an output.
__global__ void measure_energy(Matrix<const double> residual, Matrix<const double> penalised,
                               Matrix<double> energy) {
  const double error = sum_row_squares(residual), penalty = sum_row_squares(penalised);
  if (thread() > 0) return;
  energy(0, block()) = error + penalty;
  energy(1, block()) = error;
}

// A warp for each output and new node. It puts back what the later nodes took from the residual.
__global__ void measure_errors(Matrix<const double> penalised, Matrix<const double> tails,
                               Matrix<const double> along, Matrix<const double> energy,
                               Matrix<double> errors) {
  const Index added = along.shape[1], q = warp_in_grid() / added, node = warp_in_grid() % added;
  if (q >= along.shape[0]) return;
  double objective = energy(0, q), penalty = 0;
  for (Index later = node + 1; later < added; ++later)
    objective += along(q, later) * along(q, later);
  for (Index k = lane(); k < tails.shape[1]; k += kWarp) {
    double entry = penalised(q, k);
#pragma unroll 8
    for (Index later = node + 1; later < added; ++later) entry += along(q, later) * tails(later, k);
    penalty += entry * entry;
  }
  const double error = fmax(objective - over_warp<Sum>(penalty), 0.0);
  if (lane() == 0) errors(q, node) = node + 1 == added ? energy(1, q) : error;
}

}  // namespace

void gather(Stream stream, Matrix<const float> hidden, Vector<const Index> columns,
            Matrix<double> out) {
  launch(stream, ceil_div(out.shape[0], kWarp) * ceil_div(out.shape[1], kWarp), gather_tiles,
         hidden, columns, out);
}

void cholesky(Stream stream, Matrix<double> gram, double floor) {
  launch(stream, 1, factorise, gram, floor);
}

void substitute(Stream stream, Matrix<const double> factor, Matrix<double> rows) {
  launch(stream, ceil_div(rows.shape[1], kThreads), substitute_columns, factor, rows);
}

void compute_squared_norms(Stream stream, Matrix<const double> rows, Vector<double> out) {
  launch(stream, rows.shape[0], store_row_squares, rows, out);
}

void measure(Stream stream, Matrix<const double> residual, Matrix<const double> penalised,
             Matrix<const double> tails, Matrix<const double> along, Matrix<double> energy,
             Matrix<double> errors) {
  launch(stream, residual.shape[0], measure_energy, residual, penalised, energy);
  launch(stream, ceil_div(along.shape[0] * along.shape[1], kWarps), measure_errors, penalised,
         tails, along, energy, errors);
}

}  // namespace judder::cuda
