// Argument checks shared by the bounds. NaN fails every one.
#pragma once

#include <cmath>
#include <span>

#include "pacbayes/base/errors.hpp"

namespace pacbayes::bounds {

inline void check_unit(const char* name, double value) {
  require(value >= 0.0 && value <= 1.0, name, "in [0, 1]", value);
}

inline void check_finite(const char* name, double value) {
  require(std::isfinite(value), name, "finite", value);
}

inline void check_positive(const char* name, double value) {
  require(value > 0.0 && value < infinity, name, "positive and finite", value);
}

inline void check_size(const char* name, double value) {
  require(value >= 0.0 && value < infinity, name, "finite and at least 0", value);
}

// Infinity passes: it makes a bound vacuous, not wrong.
inline void check_cost(const char* name, double value) {
  require(value >= 0.0, name, "at least 0", value);
}

inline void check_count(const char* name, double value) {
  require(value >= 1.0 && value <= 0x1p53 && value == std::floor(value), name,
          "a whole number from 1 to 2**53", value);
}

inline void check_delta(double delta) {
  require(delta > 0.0 && delta <= 1.0, "delta", "in (0, 1]", delta);
}

// KL + ln(1 / delta), the price that every bound pays.
inline double complexity(double kl, double delta) {
  check_cost("kl", kl);
  check_delta(delta);
  return kl - std::log(delta);
}

// Returns the sum, which may miss 1 by the rounding of single precision.
inline double check_distribution(const char* name, std::span<const double> probabilities) {
  double total = 0.0;
  for (const double probability : probabilities) {
    check_unit(name, probability);
    total += probability;
  }
  require(std::abs(total - 1.0) <= 1e-6, name, "probabilities whose sum is 1", total);
  return total;
}

}  // namespace pacbayes::bounds
