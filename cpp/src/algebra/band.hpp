#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/panel.hpp"

namespace pacbayes {

// A matrix A of cross-products, reduced to a band by Householder's reflections. Nearly all of that
// work is products of blocks. After it the eigenvalues, and a solve with any ridge, cost
// O(order^2). All are right to within rounding of the largest eigenvalue, and no bit depends on the
// number of threads.
class Band {
 public:
  // `triangle` is the lower one, with its rows end to end. The largest diagonal entry must be
  // positive and not subnormal.
  Band(std::span<const double> triangle, Index size, const Execution& execution);

  // In increasing order, or nothing if the iteration does not settle. Each row of `vectors` is
  // overwritten with its coordinates along some orthonormal eigenvectors.
  std::optional<std::vector<double>> eigenvalues(Matrix& vectors) const;
  // Overwrites b with (A + ridge I)^-1 b. That matrix must be positive definite beyond rounding.
  void solve(double ridge, double* b) const;

 private:
  class Reduction;

  void reflect(Index row, double* vector) const;

  Index size_;
  double unit_ = 0;  // the power of two that A was divided by
  Panel tiles_;      // each row ends up as v of the reflection I - v v' that cleared it
  Matrix band_;      // row j is column j, from the diagonal down
};

}  // namespace pacbayes
