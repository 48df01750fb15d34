// Lane permutations and partial stores for which xsimd has no function, or a slow one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "cpu/simd.hpp"

// Inlines every call in a function: unrolled vectors stay in registers only then.
#ifdef __GNUC__
#define JUDDER_FLATTEN [[gnu::flatten]]
#else
#define JUDDER_FLATTEN
#endif

namespace judder::cpu {

using Floats = Batch<float>;
constexpr Index kWidth = kLanes<float>;

// Calls body(0) to body(Count - 1), each with its index as a compile-time constant.
template <int Count, class Body>
XSIMD_INLINE void unroll(Body&& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

// Lane i of the result is lane Selector::get(i, kWidth) of the concatenation of a and b.
template <class Selector>
XSIMD_INLINE Floats permute(Floats a, Floats b) {
  constexpr auto lane_indices = xsimd::make_batch_constant<std::uint32_t, Selector>();
#if XSIMD_WITH_AVX512F
  return _mm512_permutex2var_ps(a, lane_indices.as_batch(), b);
#else
  return xsimd::shuffle(a, b, lane_indices);
#endif
}

template <std::uint32_t First>
struct EveryOther {
  static constexpr std::uint32_t get(std::uint32_t i, std::uint32_t) { return First + 2 * i; }
};

struct ReverseOrder {
  static constexpr std::uint32_t get(std::uint32_t i, std::uint32_t n) { return n - 1 - i; }
};

// AVX2 moves single lanes across its two halves slowly, so this swaps the halves first.
XSIMD_INLINE Floats reversed(Floats a) {
#if XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
  return _mm256_permute_ps(_mm256_permute2f128_ps(a, a, 1), 0x1b);
#else
  return permute<ReverseOrder>(a, a);
#endif
}

// The even lanes of the concatenation of a and b, and the odd ones.
XSIMD_INLINE std::pair<Floats, Floats> unzip(Floats a, Floats b) {
#if XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
  const __m256 low = _mm256_permute2f128_ps(a, b, 0x20), high = _mm256_permute2f128_ps(a, b, 0x31);
  return {_mm256_shuffle_ps(low, high, 0x88), _mm256_shuffle_ps(low, high, 0xdd)};
#else
  return {permute<EveryOther<0> >(a, b), permute<EveryOther<1> >(a, b)};
#endif
}

// Passes lane j of row(0), ..., row(kWidth - 1) to column(j, ·).
template <class Row, class Column>
XSIMD_INLINE void transpose(Row&& row, Column&& column) {
  Floats a[kWidth];
  unroll<kWidth>([&](int i) { a[i] = row(i); });
#if XSIMD_WITH_AVX512F
  // Within each 4 × 4 block first, then the blocks themselves.
  unroll<4>([&](int block) {
    Floats* v = a + 4 * block;
    const __m512 p = _mm512_unpacklo_ps(v[0], v[1]), q = _mm512_unpackhi_ps(v[0], v[1]);
    const __m512 r = _mm512_unpacklo_ps(v[2], v[3]), s = _mm512_unpackhi_ps(v[2], v[3]);
    v[0] = _mm512_shuffle_ps(p, r, 0x44), v[1] = _mm512_shuffle_ps(p, r, 0xee);
    v[2] = _mm512_shuffle_ps(q, s, 0x44), v[3] = _mm512_shuffle_ps(q, s, 0xee);
  });
  unroll<4>([&](int i) {
    Floats* v = a + i;
    const __m512 p = _mm512_shuffle_f32x4(v[0], v[4], 0x88),
                 q = _mm512_shuffle_f32x4(v[0], v[4], 0xdd);
    const __m512 r = _mm512_shuffle_f32x4(v[8], v[12], 0x88),
                 s = _mm512_shuffle_f32x4(v[8], v[12], 0xdd);
    v[0] = _mm512_shuffle_f32x4(p, r, 0x88), v[8] = _mm512_shuffle_f32x4(p, r, 0xdd);
    v[4] = _mm512_shuffle_f32x4(q, s, 0x88), v[12] = _mm512_shuffle_f32x4(q, s, 0xdd);
  });
#else
  xsimd::transpose(a, a + kWidth);
#endif
  unroll<kWidth>([&](int j) { column(j, a[j]); });
}

// Starts to fetch floats that will be read soon. It never faults, whatever the address.
XSIMD_INLINE void prefetch([[maybe_unused]] const float* first, [[maybe_unused]] Index count) {
#ifdef __GNUC__
  for (Index i = 0; i < count; i += 16) __builtin_prefetch(first + i);
#endif
}

// Writes the `count` lanes that start at lane `first` to out[0], out[1], ...
XSIMD_INLINE void store_lanes(Floats values, Index first, Index count, float* out) {
  if (count == kWidth) return values.store_unaligned(out);
#if XSIMD_WITH_AVX512F
  _mm512_mask_storeu_ps(out - first, static_cast<__mmask16>(((1 << count) - 1) << first), values);
#else
  float lanes[kWidth];
  values.store_unaligned(lanes);
  unroll<kWidth - 1>([&](int i) {
    if (i < count) out[i] = lanes[first + i];
  });
#endif
}

}  // namespace judder::cpu
