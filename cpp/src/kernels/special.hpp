#pragma once

// The exponential and the normal distribution on vectors. For sources in this folder only.

#include <cstdint>

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

// Highest power first.
template <int size>
PACBAYES_INLINE Vector polynomial(const double (&coefficients)[size], Vector x) {
  Vector sum = broadcast(coefficients[0]);
  PACBAYES_UNROLL
  for (int k = 1; k < size; ++k) sum = multiply_add(sum, x, broadcast(coefficients[k]));
  return sum;
}

PACBAYES_INLINE Vector absolute(Vector x) { return maximum(x, -x); }

// Relative error under 1e-15. It is 0 below -708 and infinite above 709. NaN passes through.
PACBAYES_INLINE Vector exp(Vector x) {
  using Bits = std::uint64_t __attribute__((vector_size(sizeof(Vector))));
  static constexpr double taylor[] = {1.0 / 6227020800,
                                      1.0 / 479001600,
                                      1.0 / 39916800,
                                      1.0 / 3628800,
                                      1.0 / 362880,
                                      1.0 / 40320,
                                      1.0 / 5040,
                                      1.0 / 720,
                                      1.0 / 120,
                                      1.0 / 24,
                                      1.0 / 6,
                                      1.0 / 2,
                                      1,
                                      1};
  // ln 2 in two parts, the first short enough that its multiples are exact.
  constexpr double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
  // Adding this rounds to a whole number, and leaves that number's biased exponent in the low bits.
  constexpr double rounder = 0x1.8p52 + 1023;

  const Vector bounded = minimum(maximum(x, broadcast(-708)), broadcast(709));
  const Vector shifted = bounded * 0x1.71547652b82fep0 + rounder;
  const Vector whole = shifted - rounder;
  const Vector rest = (bounded - whole * ln2_high) - whole * ln2_low;
  const Vector power = __builtin_bit_cast(Vector, __builtin_bit_cast(Bits, shifted) << 52);
  const Vector value = polynomial(taylor, rest) * power;
  return x < -708 ? Vector{} : x > 709 ? broadcast(__builtin_inf()) : value;
}

struct Normal {
  Vector tail;  // P(Z > x)
  Vector density;
};

// Both have a relative error of about 1e-16 (4 + x^2), and are 0 past x = 37.6.
PACBAYES_INLINE Normal normal(Vector x) {
  // The Chebyshev interpolant of P(Z > x) exp(x^2 / 2) / t on 0 <= x <= 40, in powers of 2t - 1,
  // where t = 5 / (5 + x).
  static constexpr double scaled_tail[] = {
      4.923270190871087e-10,   1.4195772933628166e-09,  -1.0254161684277206e-08,
      -8.927985924206165e-09,  8.297920283410829e-08,   6.866092271533929e-08,
      -5.513093947071931e-07,  -7.973556365229515e-07,  3.3351600284659733e-06,
      9.953107107534662e-06,   -1.1874856760088486e-05, -0.00010897995846688676,
      -0.00015957392745702146, 0.0005986753764488979,   0.004159013364629548,
      0.013823727739427555,    0.03300407323383894,     0.06270663133432867,
      0.0990611231940002,      0.13307650057801063,     0.15383860995001258};
  const Vector bell = exp(x * x * -0.5);
  const Vector t = 5 / (5 + absolute(x));
  const Vector outer = bell * t * polynomial(scaled_tail, 2 * t - 1);
  return {x < 0 ? 1 - outer : outer, bell * 0.3989422804014327};
}

PACBAYES_INLINE Vector normal_tail(Vector x) { return normal(x).tail; }
PACBAYES_INLINE Vector normal_density(Vector x) { return normal(x).density; }

}  // namespace
}  // namespace pacbayes::kernels
