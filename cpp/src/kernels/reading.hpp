#pragma once

// Reads users' float32 and float64 values, at any alignment, as doubles.

#include <cstddef>

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

using SingleVector = float __attribute__((vector_size(sizeof(float) * lanes)));

template <class Number>
PACBAYES_INLINE double read_one(const std::byte* address) {
  Number value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class Number>
PACBAYES_INLINE Vector read_vector(const std::byte* address) {
  if constexpr (sizeof(Number) == sizeof(double)) return load(address);
  SingleVector value;
  __builtin_memcpy(&value, address, sizeof value);
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, value);
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(value);
#else
  return __builtin_convertvector(value, Vector);
#endif
}

// For a loop that reads `size` bytes from here, and then those after them.
PACBAYES_INLINE void fetch_ahead(const std::byte* address, Index size) {
  constexpr Index distance = 3072, line = 64;
  for (Index at = 0; at < size && at < distance; at += line) {
    __builtin_prefetch(address + distance + at);
  }
}

// The first `count` <= lanes numbers. It touches no memory past them.
template <class Number, int count>
PACBAYES_INLINE Vector read_first(const std::byte* address) {
  if constexpr (count == lanes) return read_vector<Number>(address);
#if defined(__AVX512F__)
  constexpr __mmask8 mask = (1U << count) - 1;
  if constexpr (sizeof(Number) == sizeof(double)) return _mm512_maskz_loadu_pd(mask, address);
  return _mm512_maskz_cvtps_pd(0xff, _mm256_maskz_loadu_ps(mask, address));
#else
  Vector value{};
  PACBAYES_UNROLL
  for (int lane = 0; lane < count; ++lane) {
    value[lane] = read_one<Number>(address + lane * sizeof(Number));
  }
  return value;
#endif
}

}  // namespace
}  // namespace pacbayes::kernels
