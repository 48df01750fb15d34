#include "cpu/products.hpp"

#include "cpu/threads.hpp"
#include "cpu/tiles.hpp"

namespace judder::cpu {
namespace {

using Doubles = Batch<double>;
constexpr Index kWidth = kLanes<double>;
// kDotRight rows of this length stay in the first-level cache.
constexpr Index kDotChunk = 512;

template <int Left, int Right>
void dot_tile(Matrix<const double> left, Matrix<const double> right, Matrix<double> out) {
  const Index length = left.shape[1], vector_end = length / kWidth * kWidth;
  Doubles sums[Left][Right];
  JUDDER_UNROLL for (auto& row : sums) JUDDER_UNROLL for (auto& sum : row) sum = 0;
  for (Index k = 0; k < vector_end; k += kWidth) {
    Doubles operands[Left];
    JUDDER_UNROLL for (int i = 0; i < Left; ++i) operands[i] =
        Doubles::load_unaligned(&left(i) + k);
    JUDDER_UNROLL for (int j = 0; j < Right; ++j) {
      const auto other = Doubles::load_unaligned(&right(j) + k);
      JUDDER_UNROLL for (int i = 0; i < Left; ++i) sums[i][j] = fma(operands[i], other, sums[i][j]);
    }
  }
  JUDDER_UNROLL for (int i = 0; i < Left; ++i) {
    JUDDER_UNROLL for (int j = 0; j < Right; ++j) out(i, j) += reduce_add(sums[i][j]);
  }
}

}  // namespace

void add_dots(Matrix<const double> left, Matrix<const double> right, Matrix<double> out) {
  for (Index j = 0; j < right.shape[0]; j += kDotRight)
    with_constant<kDotRight>(right.shape[0] - j, [&](auto width) {
      for (Index i = 0; i < left.shape[0]; i += kDotLeft)
        with_constant<kDotLeft>(left.shape[0] - i, [&](auto height) {
          dot_tile<decltype(height)::value, decltype(width)::value>(
              left.slice(0, i, height), right.slice(0, j, width),
              out.slice(0, i, height).slice(1, j, width));
        });
    });
  for (Index k = left.shape[1] / kWidth * kWidth; k < left.shape[1]; ++k)
    for (Index i = 0; i < left.shape[0]; ++i)
      for (Index j = 0; j < right.shape[0]; ++j) out(i, j) += left(i, k) * right(j, k);
}

void dots(Matrix<const double> left, Matrix<const double> right, Matrix<double> out) {
  const Index rows = left.shape[0], columns = right.shape[0], length = left.shape[1];
  constexpr Index kBlockRows = 132, kBlockColumns = 24;
  const Index column_block_count = ceil_div(columns, kBlockColumns);
  const Index block_count = ceil_div(rows, kBlockRows) * column_block_count;
  // A few long rows are also split along their length, into partial sums that are added in a fixed
  // order.
  const Index part_count =
      std::clamp<Index>(32 / std::max<Index>(block_count, 1), 1, 1 + length / 2048);
  const Index part_length = round_up(ceil_div(length, part_count), kWidth);
  // A single row reuses nothing, so the other operand is better read in long runs.
  const Index chunk = rows == 1 ? part_length : kDotChunk;
  std::vector<double> storage(part_count * rows * columns);
  const View<double, 3> sums{
      storage.data(), {part_count, rows, columns}, {rows * columns, columns, 1}};

  parallel_for(part_count * block_count, 2.0 * (rows + 8) * columns * length, [&](Index task) {
    const Index part = task / block_count, i = task % block_count / column_block_count * kBlockRows;
    const Index j = task % column_block_count * kBlockColumns,
                end = std::min(length, (part + 1) * part_length);
    const Index height = std::min(kBlockRows, rows - i),
                width = std::min(kBlockColumns, columns - j);
    for (Index k = part * part_length; k < end; k += chunk)
      add_dots(left.slice(0, i, height).slice(1, k, std::min(chunk, end - k)),
               right.slice(0, j, width).slice(1, k, std::min(chunk, end - k)),
               {&sums(part, i, j), {height, width}, {columns, 1}});
  });
  for (Index i = 0; i < rows; ++i)
    for (Index j = 0; j < columns; ++j) {
      double total = 0;
      for (Index part = 0; part < part_count; ++part) total += sums(part, i, j);
      out(i, j) = total;
    }
}

void subtract_product(Matrix<double> out, Matrix<const double> factors, Matrix<const double> rows) {
  const Index height = out.shape[0], length = out.shape[1], depth = rows.shape[0];
  // With few output rows little is reused, and a few long streams are read fastest.
  const bool streaming = height <= 2 * kTileRows;
  const Index span = streaming ? 512 : 128, step = streaming ? 8 : 96;

  parallel_for(ceil_div(length, span), 2.0 * (height + 8) * depth * length, [&](Index task) {
    const Index begin = task * span, end = std::min(length, begin + span);
    const Index vector_end = end / kWidth * kWidth;
    for (Index first = 0; first < depth; first += step) {
      const auto factor_block = factors.slice(1, first, std::min(step, depth - first));
      for (Index column = begin; column < vector_end; column += kTileVectors * kWidth)
        multiply_strip(
            factor_block, (vector_end - column) / kWidth,
            [from = &rows(first) + column, stride = rows.stride[0]](Index k, int v) {
              return Doubles::load_unaligned(from + k * stride + v * kWidth);
            },
            [start = out.data + column, stride = out.stride[0]](Index i, int v, Doubles sum) {
              double* to = start + i * stride + v * kWidth;
              (Doubles::load_unaligned(to) - sum).store_unaligned(to);
            });
      for (Index column = vector_end; column < end; ++column)
        for (Index k = 0; k < factor_block.shape[1]; ++k)
          for (Index i = 0; i < height; ++i)
            out(i, column) -= factor_block(i, k) * rows(first + k, column);
    }
  });
}

}  // namespace judder::cpu
