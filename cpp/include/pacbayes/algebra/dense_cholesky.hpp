#pragma once

#include <optional>
#include <vector>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

// A = L L' in doubles, for matrices that a prior keeps well away from singular.
class DenseCholesky {
 public:
  // Reads the lower triangle of a square matrix. Empty unless it is positive definite.
  static std::optional<DenseCholesky> factorise(Matrix matrix);

  double log_determinant() const;
  std::vector<double> solve(std::vector<double> right_side) const;
  // F = L^-1, lower triangular, so that F'F = A^-1.
  Matrix inverse_factor() const;

 private:
  explicit DenseCholesky(Matrix lower);

  Matrix lower_;
};

}  // namespace pacbayes
