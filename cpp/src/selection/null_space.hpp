#pragma once

#include <vector>

#include "regression/column_basis.hpp"

namespace pacbayes {

// The changes of coefficients that leave the fit of dependent columns as it is. Projecting them
// out gives the shortest coefficients on standardised columns, which treat all columns alike.
class NullSpace {
 public:
  // Vectors have an entry for each of `columns`, in the scaled units. It starts empty.
  NullSpace(const Regression& regression, const std::vector<Index>& columns);

  Index size() const { return std::ssize(directions_); }
  bool involves(Index position) const { return involved_[position]; }

  // Records how the members explain a candidate that `basis`, on the same columns, does not accept.
  // A dependence that comes only from having too few rows is left out.
  void add(const ColumnBasis& basis, Index position);

  // Removes the first `count` directions from `coefficients`.
  void project(ExtendedVector& coefficients, Index count) const;

 private:
  Index rank_limit_;
  std::vector<double> squares_;                  // of the columns; they weigh the inner product
  std::vector<std::vector<double>> directions_;  // orthonormal
  std::vector<bool> involved_;
};

}  // namespace pacbayes
