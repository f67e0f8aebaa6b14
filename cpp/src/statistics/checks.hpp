// What the sources of Statistics share.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace pacbayes {

inline constexpr double extended_epsilon = 0x1p-106;

// Stands for a positive sum of squares that underflowed, which 0 would pass off as a constant.
constexpr double least_positive = std::numeric_limits<double>::denorm_min();
constexpr double least_solvable = 1e-305;

inline bool all_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

}  // namespace pacbayes
