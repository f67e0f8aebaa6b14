#pragma once

#include <optional>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

// A = L L' in doubles. Two other factorisations exist because they need double-double and accept
// singular matrices: pivoted_cholesky, which finds the rank, and that of a selection's covariance.
// No bit of a result depends on the number of threads.
class DenseCholesky {
 public:
  // Reads the lower triangle of a square matrix. Empty unless each pivot is more than `least_pivot`
  // of its diagonal entry; `failed_row` then gets the first that is not.
  static std::optional<DenseCholesky> factorise(Matrix matrix, double least_pivot = 1e-15,
                                                Index* failed_row = nullptr,
                                                const Execution& execution = {1});
  // Goes on past such rows. They get an infinite pivot, and so a zero in every solution.
  static DenseCholesky of_independent_rows(Matrix matrix, double least_pivot,
                                           const Execution& execution = {1});

  // L, with anything above the diagonal.
  const Matrix& lower() const { return lower_; }
  double log_determinant() const;
  // Overwrites v, which is taken to be zero before entry `first`, with L^-1 v.
  void whiten(double* v, Index first = 0) const;
  std::vector<double> solve(std::vector<double> right_side) const;
  // F = L^-1, lower triangular, so that F'F = A^-1.
  Matrix inverse_factor() const;
  // F', formed in the place of L.
  Matrix inverse_root(const Execution& execution = {1}) &&;

 private:
  explicit DenseCholesky(Matrix lower);

  Matrix lower_;
};

}  // namespace pacbayes
