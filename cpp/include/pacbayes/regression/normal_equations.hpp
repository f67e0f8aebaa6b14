#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

// The cross-products of all columns in double-double, each column scaled by a power of two that
// brings its sum of squares near 1.
class NormalEquations {
 public:
  // Throws as Statistics::require_solvable does.
  NormalEquations(const Statistics& statistics, bool centred);

  Index features() const { return features_; }
  Index targets() const { return columns_ - features_; }
  // The rank of the features is at most this.
  Index rank_limit() const { return rank_limit_; }
  // The factor that the column was multiplied by.
  double unit(Index column) const { return units_[column]; }
  DoubleDouble operator()(Index i, Index j) const {
    return entries_[triangle_index(std::max(i, j), std::min(i, j))];
  }
  // The root of the column's sum of squares, in its own units.
  double length(Index column) const { return std::sqrt((*this)(column, column).hi) / unit(column); }
  // As Statistics::error, in the scaled units.
  double error(Index column) const { return errors_[column]; }
  // Its root in the column's own units, with the rounding of double-double itself.
  double root_error(Index column) const {
    return std::sqrt(error(column) + 1e-31 * (*this)(column, column).hi) / unit(column);
  }
  // A residual sum of squares this small, in the scaled units, is the rounding of the target
  // itself.
  double rounding_floor(Index target) const { return rounding_floors_[target]; }

  // X'y - X'X w for one target, all in the scaled units.
  ExtendedVector residual(Index target, const ExtendedVector& w) const;

 private:
  Index features_;
  Index columns_;
  Index rank_limit_;
  std::vector<double> units_;
  std::vector<double> errors_;
  std::vector<double> rounding_floors_;
  ExtendedVector entries_;  // the lower triangle
};

// X'X = L L' and X'y = L c for some of the features, computed in double-double and then rounded.
// All of it is in the equations' scaled units.
struct PivotedCholesky {
  std::vector<Index> order;  // the features in pivot order; those past the rank are dependent
  Index rank = 0;
  Matrix factor;                  // L', rank x order.size(), upper trapezoidal
  Matrix projections;             // c, targets x rank
  std::vector<double> residuals;  // each target's least sum of squares; 0 for an exact fit
};

// Factorises the features whose `priority` is positive. Each pivot is the column with the largest
// priority times unexplained length; one within rounding error of the others' span is dependent.
PivotedCholesky pivoted_cholesky(const NormalEquations& equations,
                                 std::span<const double> priority);

}  // namespace pacbayes
