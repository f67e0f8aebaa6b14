#include "pacbayes/algebra/dense_cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/base/execution.hpp"

namespace pacbayes {
namespace {

// Rows are finished this many at a time, so that each earlier row is fetched once per strip.
constexpr Index strip_rows = 16;

}  // namespace

DenseCholesky::DenseCholesky(Matrix lower) : lower_(std::move(lower)) {}

std::optional<DenseCholesky> DenseCholesky::factorise(Matrix matrix, double least_pivot,
                                                      Index* failed_row) {
  for (Index first = 0; first < matrix.rows(); first += strip_rows) {
    checkpoint();
    const Index end = std::min(first + strip_rows, matrix.rows());
    for (Index j = 0; j < end; ++j) {
      for (Index i = std::max(first, j); i < end; ++i) {
        const double rest = matrix(i, j) - dot(matrix.row(i), matrix.row(j), j);
        if (i == j && !(rest > least_pivot * matrix(i, i))) {
          if (failed_row != nullptr) *failed_row = i;
          return std::nullopt;
        }
        matrix(i, j) = i == j ? std::sqrt(rest) : rest / matrix(j, j);
      }
    }
  }
  return DenseCholesky(std::move(matrix));
}

double DenseCholesky::log_determinant() const {
  double sum = 0;
  for (Index i = 0; i < lower_.rows(); ++i) sum += 2 * std::log(lower_(i, i));
  return sum;
}

void DenseCholesky::whiten(double* v, Index first) const {
  for (Index i = first; i < lower_.rows(); ++i) {
    v[i] = (v[i] - dot(lower_.row(i) + first, v + first, i - first)) / lower_(i, i);
  }
}

std::vector<double> DenseCholesky::solve(std::vector<double> right_side) const {
  double* x = right_side.data();
  whiten(x);
  for (Index i = lower_.rows() - 1; i >= 0; --i) {
    x[i] /= lower_(i, i);
    add_multiple(-x[i], lower_.row(i), x, i);
  }
  return right_side;
}

Matrix DenseCholesky::inverse_factor() const {
  Matrix inverse(lower_.rows(), lower_.rows());
  for (Index i = 0; i < lower_.rows(); ++i) {
    checkpoint();
    for (Index j = 0; j < i; ++j) {
      add_multiple(-lower_(i, j) / lower_(i, i), inverse.row(j), inverse.row(i), j + 1);
    }
    inverse(i, i) = 1 / lower_(i, i);
  }
  return inverse;
}

}  // namespace pacbayes
