// Differences of elementary functions that cancel when they are written out.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>

namespace pacbayes::bounds {

// Estrin's scheme: a third of the latency of Horner's, which the kl inverse waits on.
inline double polynomial(const std::array<double, 12>& c, double x) {
  const double x2 = x * x;
  const double x4 = x2 * x2;
  const auto cubic = [&](std::size_t i) {
    return (c[i] + c[i + 1] * x) + (c[i + 2] + c[i + 3] * x) * x2;
  };
  return cubic(0) + x4 * cubic(4) + (x4 * x4) * cubic(8);
}

// e^x - 1 - x.
inline double exp_remainder(double x) {
  if (std::abs(x) > 0.375) {
    return std::expm1(x) - x;
  }
  constexpr std::array<double, 12> series{
      1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,       1.0 / 5040,
      1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
  return x * x * polynomial(series, x);
}

// x ln(x / y) + y - x, which is never negative. `gap` is y - x, as exactly as the caller knows it.
inline double deviance(double x, double y, double gap) {
  const double s = gap / (x + y);
  if (std::abs(s) < 0.23) {  // ln(y / x) = 2 atanh(s)
    constexpr std::array<double, 12> series{2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,
                                            2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17,
                                            2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25};
    return s * (gap - x * s * s * polynomial(series, s * s));
  }
  if (x == 0.0) {
    return gap;
  }
  const double ratio = y / x;
  return gap - x * (std::isnormal(ratio) ? std::log(ratio) : std::log(y) - std::log(x));
}

// ln Gamma(x + 1) - ln(sqrt(2 pi x) (x / e)^x), for x >= 1/2.
inline double stirling_error(double x) {
  if (x < 16.0) {
    return std::log(std::tgamma(x + 1.0) * std::exp(x) /
                    (std::pow(x, x) * std::sqrt(2.0 * std::numbers::pi * x)));
  }
  const double r = 1.0 / (x * x);
  return (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 - r / 1188)))) / x;
}

// std::lgamma writes to a global, so threads cannot share it.
inline double log_gamma(double x) {
  return (x - 0.5) * std::log(x) - x + std::log(2 * std::numbers::pi) / 2 + stirling_error(x);
}

}  // namespace pacbayes::bounds
