// The two register tiles under every matrix product of the networks.
//
// They replace a BLAS so that the activation and the ξ sums run on a tile while it is in cache,
// and so that a fit stays on one pool of threads.
#pragma once

#include <algorithm>
#include <type_traits>

#include "cpu/nodes.hpp"
#include "cpu/simd.hpp"

#if defined(__GNUC__)
#define JUDDER_UNROLL _Pragma("GCC unroll 8")
#else
#define JUDDER_UNROLL
#endif

namespace judder::cpu {

// A tile's sums fill three quarters of the vector registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileRows = 6, kTileVectors = 4, kDotLeft = 4, kDotRight = 6;
#else
constexpr int kTileRows = 6, kTileVectors = 2, kDotLeft = 3, kDotRight = 4;
#endif

// Calls `body` with min(count, MaxCount) as a compile-time constant.
template <int MaxCount, class Body>
void with_constant(Index count, Body&& body) {
  if constexpr (MaxCount > 1) {
    if (count < MaxCount) return with_constant<MaxCount - 1>(count, body);
  }
  body(std::integral_constant<int, MaxCount>{});
}

template <class T>
Batch<T> multiply_add(Batch<T> left, Batch<T> right, Batch<T> sum) {
  return fma(left, right, sum);
}

// Each 32-bit lane holds two 16-bit numbers, and gains the sum of both products.
inline Batch<Twin> multiply_add(Batch<Twin> left, Batch<Twin> right, Batch<Twin> sum) {
#if defined(__AVX512BW__)
  return sum + Batch<Twin>(_mm512_madd_epi16(left, right));
#elif defined(__AVX2__)
  return sum + Batch<Twin>(_mm256_madd_epi16(left, right));
#elif XSIMD_WITH_SSE2
  return sum + Batch<Twin>(_mm_madd_epi16(left, right));
#else
  return sum + (left << 16 >> 16) * (right << 16 >> 16) + (left >> 16) * (right >> 16);
#endif
}

template <int Rows, int Vectors, class T, class Load, class Finish>
void multiply_tile(Matrix<const T> left, Index first, Load right, Finish& finish) {
  Batch<T> sums[Rows][Vectors];
  JUDDER_UNROLL for (auto& row : sums) JUDDER_UNROLL for (auto& sum : row) sum = 0;
  for (Index k = 0; k < left.shape[1]; ++k) {
    Batch<T> operands[Vectors];
    JUDDER_UNROLL for (int v = 0; v < Vectors; ++v) operands[v] = right(k, v);
    JUDDER_UNROLL for (int i = 0; i < Rows; ++i) {
      const Batch<T> factor(left(first + i, k));
      JUDDER_UNROLL for (int v = 0; v < Vectors; ++v) sums[i][v] =
          multiply_add(factor, operands[v], sums[i][v]);
    }
  }
  JUDDER_UNROLL for (int i = 0; i < Rows; ++i) {
    JUDDER_UNROLL for (int v = 0; v < Vectors; ++v) finish(first + i, v, sums[i][v]);
  }
}

// Calls finish(i, v, Σₖ left(i, k)·right(k, v)) for each row i and each v below
// min(vectors, kTileVectors). right(k, v) returns a vector.
template <class T, class Load, class Finish>
void multiply_strip(Matrix<const T> left, Index vectors, Load right, Finish finish) {
  with_constant<kTileVectors>(vectors, [&](auto width) {
    for (Index first = 0; first < left.shape[0]; first += kTileRows)
      with_constant<kTileRows>(left.shape[0] - first, [&](auto height) {
        multiply_tile<decltype(height)::value, decltype(width)::value>(left, first, right, finish);
      });
  });
}

// out += left · rightᵀ, for operands that are contiguous along their rows and fit in cache.
void add_dots(Matrix<const double> left, Matrix<const double> right, Matrix<double> out);

}  // namespace judder::cpu
