#pragma once

#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// What one pass over a batch gives: the weighted products of (column - shift) for every pair of
// columns, with a last column of ones, so that the triangle's last row holds the plain sums.
struct ShiftedSums {
  std::vector<double> shifts;
  std::vector<bool> varies;  // among the rows of positive weight
  ExtendedVector products;
  DoubleDouble weight;
  Index rows = 0;  // of positive weight
  double relative_error = 0;
};

// Throws LocatedError for a bad weight. A bad value in `data` makes the products non-finite.
ShiftedSums shifted_sums(const Rows& data, const Rows* weights, bool extended,
                         const Execution& execution);

// What the fast pass takes from each column before it, and what it finds out after.
std::vector<double> median_shifts(const Rows& data, const Rows* weights);
std::vector<bool> varying_columns(const Rows& data, const Rows* weights, const ShiftedSums& sums,
                                  const Execution& execution);

// The fast pass, on one thread, for each of several increasing lists of rows, none of them empty.
// It reads the memory once, in order, and each result depends on its own rows alone.
std::vector<ShiftedSums> shifted_sums_of_parts(const Rows& data,
                                               std::span<const std::span<const Index>> parts);

}  // namespace pacbayes
