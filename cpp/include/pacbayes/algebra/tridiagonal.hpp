#pragma once

#include <optional>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/panel.hpp"

namespace pacbayes {

// A matrix A of cross-products, reduced to three diagonals by Householder's reflections. After that
// its eigenvalues, and a solve with any ridge, cost O(order^2); only the eigenvectors cost more.
// All are right to within rounding of the largest eigenvalue.
class Tridiagonal {
 public:
  // Reads the lower triangle. Its largest diagonal entry must be positive and not subnormal.
  explicit Tridiagonal(const Matrix& matrix);

  // In increasing order, or nothing if the iteration does not settle. Each row of `vectors` is
  // overwritten with its coordinates along the eigenvectors.
  std::optional<std::vector<double>> eigenvalues(Matrix& vectors) const;
  // One a row, in the same order. Call it only if there were eigenvalues.
  Matrix eigenvectors(const Execution& execution) const;
  // Overwrites b with (A + ridge I)^-1 b. That matrix must be positive definite beyond rounding.
  void solve(double ridge, double* b) const;

 private:
  void reflect(Index k, double* vector) const;

  Index size_;
  double unit_ = 0;  // the power of two that A was divided by
  Panel mirrors_;    // column k holds v of the reflection I - v v' on the first k entries
  std::vector<double> diagonal_;
  std::vector<double> beside_;  // entry k is at (k, k + 1)
};

}  // namespace pacbayes
