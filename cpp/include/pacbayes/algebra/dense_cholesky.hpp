#pragma once

#include <optional>
#include <vector>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

// A = L L' in doubles. Two other factorisations exist because they need double-double and accept
// singular matrices: pivoted_cholesky, which finds the rank, and that of a selection's covariance.
class DenseCholesky {
 public:
  // Reads the lower triangle of a square matrix. Empty if a pivot is not above `least_pivot` times
  // its diagonal entry; the pivot's row then goes to `failed_row`, unless that is null.
  static std::optional<DenseCholesky> factorise(Matrix matrix, double least_pivot = 1e-15,
                                                Index* failed_row = nullptr);

  const Matrix& lower() const { return lower_; }
  // Overwrites v, which is taken to be zero before entry `first`, with L^-1 v.
  void whiten(double* v, Index first = 0) const;
  double log_determinant() const;
  std::vector<double> solve(std::vector<double> right_side) const;
  // F = L^-1, lower triangular, so that F'F = A^-1.
  Matrix inverse_factor() const;

 private:
  explicit DenseCholesky(Matrix lower);

  Matrix lower_;
};

}  // namespace pacbayes
