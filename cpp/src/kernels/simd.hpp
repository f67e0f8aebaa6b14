#pragma once

// The vector type of the instruction set being compiled. For sources in this folder only.

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

#include <cstddef>

#include "pacbayes/machine/index.hpp"

#define PACBAYES_INLINE [[gnu::always_inline]] inline
#define PACBAYES_UNROLL _Pragma("GCC unroll 32")

namespace pacbayes::kernels {
namespace {

#if defined(__AVX512F__)
constexpr Index lanes = 8;
constexpr int registers = 32;
#elif defined(__AVX2__)
constexpr Index lanes = 4;
constexpr int registers = 16;
#elif defined(__x86_64__)
constexpr Index lanes = 2;
constexpr int registers = 16;
#else
constexpr Index lanes = 2;
constexpr int registers = 32;
#endif

#if defined(__x86_64__) && !defined(__FMA__)
constexpr bool has_fused_multiply_add = false;
#else
constexpr bool has_fused_multiply_add = true;
#endif

using Vector = double __attribute__((vector_size(sizeof(double) * lanes)));
// What comparing two Vectors gives; use it as `mask ? a : b`.
using Mask = decltype(Vector{} < Vector{});

PACBAYES_INLINE Vector load(const void* address) {
  Vector value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

PACBAYES_INLINE void store(double* address, Vector value) {
  __builtin_memcpy(address, &value, sizeof value);
}

// Keeps the compiler from loading the value afresh for each use, which would starve the
// multipliers.
PACBAYES_INLINE Vector in_register(Vector value) {
#ifdef __x86_64__
  __asm__("" : "+v"(value));
#endif
  return value;
}

// Keeps the compiler from giving each row of an unrolled loop an address of its own.
PACBAYES_INLINE const std::byte* in_register(const std::byte* address) {
  __asm__("" : "+r"(address));
  return address;
}

// Subtracting zero changes no value, not even -0, so it compiles to a plain broadcast.
PACBAYES_INLINE Vector broadcast(double value) { return value - Vector{}; }

// Lane i of the result is lane (i + by) % lanes.
PACBAYES_INLINE Vector rotated(Vector a, int by) {
#if defined(__AVX512F__)
  if (by > 0) return _mm512_maskz_permutexvar_pd(0xff, __m512i{0, 1, 2, 3, 4, 5, 6, 7} + by, a);
#elif defined(__AVX2__)
  // AMD's processors swap halves sooner than they permute across them.
  if (by == 2) return _mm256_permute2f128_pd(a, a, 1);
  if (by == 1) return _mm256_shuffle_pd(a, _mm256_permute2f128_pd(a, a, 1), 5);
#endif
  Vector result{};
  PACBAYES_UNROLL
  for (int lane = 0; lane < lanes; ++lane) result[lane] = a[(lane + by) % lanes];
  return result;
}

// a * b + c, rounded once if has_fused_multiply_add.
PACBAYES_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_pd(a, b, c);
#elif defined(__x86_64__)
  return a * b + c;
#else
  return vfmaq_f64(c, a, b);
#endif
}

// sum += a * b in place. Left to itself in an unrolled loop, the compiler moves sums about.
PACBAYES_INLINE void add_product(Vector& sum, Vector a, Vector b) {
#ifdef __AVX2__
  Vector result = sum;  // An operand of asm is not split from its array.
  __asm__("vfmadd231pd %2, %1, %0" : "+v"(result) : "v"(a), "v"(b));
  sum = result;
#else
  sum = multiply_add(a, b, sum);
#endif
}

PACBAYES_INLINE Vector square_root(Vector a) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_pd(0xff, a);
#elif defined(__AVX2__)
  return _mm256_sqrt_pd(a);
#elif defined(__x86_64__)
  return _mm_sqrt_pd(a);
#else
  return vsqrtq_f64(a);
#endif
}

PACBAYES_INLINE Vector minimum(Vector a, Vector b) { return b < a ? b : a; }
PACBAYES_INLINE Vector maximum(Vector a, Vector b) { return b > a ? b : a; }

PACBAYES_INLINE double sum_of_lanes(Vector a) {
  double sum = 0;
  PACBAYES_UNROLL
  for (int lane = 0; lane < lanes; ++lane) sum += a[lane];
  return sum;
}

// The first `count` < lanes values, and zeros.
PACBAYES_INLINE Vector load_first(const double* address, Index count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_pd((1U << count) - 1, address);
#else
  Vector value{};
  for (Index lane = 0; lane < count; ++lane) value[lane] = address[lane];
  return value;
#endif
}

PACBAYES_INLINE void store_first(double* address, Vector value, Index count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_pd(address, (1U << count) - 1, value);
#else
  for (Index lane = 0; lane < count; ++lane) address[lane] = value[lane];
#endif
}

// Double-double numbers, one a lane.
struct Extended {
  Vector hi;
  Vector lo;
};

PACBAYES_INLINE Extended exact_sum(Vector a, Vector b) {
  const Vector sum = a + b;
  const Vector b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

PACBAYES_INLINE Extended exact_product(Vector a, Vector b) {
  const Vector product = a * b;
  if constexpr (has_fused_multiply_add) return {product, multiply_add(a, b, -product)};
  // Dekker's product, from halves whose products are exact.
  const auto split = [](Vector value) {
    const Vector spread = value * (0x1p27 + 1);
    const Vector high = spread - (spread - value);
    return Extended{high, value - high};
  };
  const Extended x = split(a), y = split(b);
  return {product, ((x.hi * y.hi - product) + x.hi * y.lo + x.lo * y.hi) + x.lo * y.lo};
}

// Its error is about 2^-105 times the larger operand, which may be more than that of the result.
PACBAYES_INLINE Extended add(Extended a, Extended b) {
  const Extended high = exact_sum(a.hi, b.hi);
  return exact_sum(high.hi, high.lo + (a.lo + b.lo));
}

}  // namespace
}  // namespace pacbayes::kernels
