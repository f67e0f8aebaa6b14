#pragma once

#include <cmath>

namespace pacbayes {

// The unevaluated sum hi + lo, with |lo| at most half a unit in the last place of hi: about 31
// digits. Code that uses it must be compiled with -ffp-contract=off and without -ffast-math.
struct DoubleDouble {
  double hi = 0;
  double lo = 0;

  constexpr DoubleDouble() = default;
  constexpr DoubleDouble(double high, double low = 0) : hi(high), lo(low) {}
};

inline DoubleDouble exact_sum(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

inline DoubleDouble exact_product(double a, double b) {
  const double product = a * b;
  return {product, std::fma(a, b, -product)};
}

// Needs |large| >= |small|, or large == 0.
inline DoubleDouble renormalised(double large, double small) {
  const double sum = large + small;
  return {sum, small - (sum - large)};
}

inline DoubleDouble operator-(DoubleDouble a) { return {-a.hi, -a.lo}; }

inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble high = exact_sum(a.hi, b.hi);
  const DoubleDouble low = exact_sum(a.lo, b.lo);
  const DoubleDouble partial = renormalised(high.hi, high.lo + low.hi);
  return renormalised(partial.hi, partial.lo + low.lo);
}

inline DoubleDouble operator-(DoubleDouble a, DoubleDouble b) { return a + -b; }

inline DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble product = exact_product(a.hi, b.hi);
  return renormalised(product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi));
}

inline DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
  const double first = a.hi / b.hi;
  const DoubleDouble remainder = a - b * first;
  const double second = remainder.hi / b.hi;
  return renormalised(first, second) + (remainder - b * second).hi / b.hi;
}

inline DoubleDouble& operator+=(DoubleDouble& a, DoubleDouble b) { return a = a + b; }
inline DoubleDouble& operator-=(DoubleDouble& a, DoubleDouble b) { return a = a - b; }

// Needs a >= 0.
inline DoubleDouble square_root(DoubleDouble a) {
  if (a.hi == 0) return {};
  const double root = std::sqrt(a.hi);
  return renormalised(root, (a - exact_product(root, root)).hi / (2 * root));
}

// Exact when `power_of_two` is one.
inline DoubleDouble scaled(DoubleDouble a, double power_of_two) {
  return {a.hi * power_of_two, a.lo * power_of_two};
}

}  // namespace pacbayes
