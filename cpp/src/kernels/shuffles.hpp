#pragma once

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

// Swaps the off-diagonal blocks of side `width` between two rows of a square matrix.
template <int width>
PACBAYES_INLINE void exchange(Vector& a, Vector& b) {
  const Vector first = a;
#if defined(__AVX512F__)
  if constexpr (width == 1) {
    a = __builtin_shufflevector(first, b, 0, 8, 2, 10, 4, 12, 6, 14);
    b = __builtin_shufflevector(first, b, 1, 9, 3, 11, 5, 13, 7, 15);
  } else if constexpr (width == 2) {
    a = __builtin_shufflevector(first, b, 0, 1, 8, 9, 4, 5, 12, 13);
    b = __builtin_shufflevector(first, b, 2, 3, 10, 11, 6, 7, 14, 15);
  } else {
    a = __builtin_shufflevector(first, b, 0, 1, 2, 3, 8, 9, 10, 11);
    b = __builtin_shufflevector(first, b, 4, 5, 6, 7, 12, 13, 14, 15);
  }
#elif defined(__AVX2__)
  if constexpr (width == 1) {
    a = __builtin_shufflevector(first, b, 0, 4, 2, 6);
    b = __builtin_shufflevector(first, b, 1, 5, 3, 7);
  } else {
    a = __builtin_shufflevector(first, b, 0, 1, 4, 5);
    b = __builtin_shufflevector(first, b, 2, 3, 6, 7);
  }
#else
  a = __builtin_shufflevector(first, b, 0, 2);
  b = __builtin_shufflevector(first, b, 1, 3);
#endif
}

// Transposes `lanes` vectors in place.
template <int width = 1>
PACBAYES_INLINE void transpose(Vector* rows) {
  if constexpr (width < lanes) {
    PACBAYES_UNROLL
    for (int i = 0; i < lanes; ++i) {
      if ((i & width) == 0) exchange<width>(rows[i], rows[i + width]);
    }
    transpose<2 * width>(rows);
  }
}

// Lane i of the result is the sum of the lanes of vectors[i], for i < count <= lanes. The vectors
// are overwritten.
template <int count, int width = 1>
PACBAYES_INLINE Vector sums_of_lanes(Vector* vectors) {
  if constexpr (width == lanes) {
    return vectors[0];
  } else {
    PACBAYES_UNROLL
    for (int i = 0; i < count; i += 2 * width) {
      Vector other = vectors[i + width < count ? i + width : i];
      exchange<width>(vectors[i], other);
      vectors[i] += other;
    }
    return sums_of_lanes<count, 2 * width>(vectors);
  }
}

}  // namespace
}  // namespace pacbayes::kernels
