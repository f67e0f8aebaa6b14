#include <algorithm>
#include <cmath>
#include <vector>

#include "algebra/band.hpp"
#include "algebra/decompositions.hpp"
#include "check.hpp"
#include "pacbayes/algebra/dense_cholesky.hpp"

namespace pacbayes::tests {
namespace {

// The band against the plain reduction and against Cholesky.
void compare(const Matrix& matrix) {
  const Index size = matrix.rows();
  std::vector<double> triangle;
  for (Index i = 0; i < size; ++i)
    triangle.insert(triangle.end(), matrix.row(i), &matrix.row(i)[i + 1]);
  const Band band(triangle, size, {3});
  const Matrix given = normal_matrix(2, size, 7);
  Matrix coordinates = given, alone = given;
  const auto values = band.eigenvalues(coordinates).value_or(std::vector<double>(size));
  check(Band(triangle, size, {1}).eigenvalues(alone) == values, "the same bits on one thread");
  const std::vector<double> expected = eigen_decomposition(matrix).values;
  for (Index i = 0; i < size; ++i) {
    check_near(values[i], expected[i], 1e-13 * expected.back(), "an eigenvalue");
  }
  for (Index t = 0; t < given.rows(); ++t) {
    const double ridge = expected.back() * (t == 0 ? 1e-3 : 1);
    Matrix shifted = matrix;
    for (Index i = 0; i < size; ++i) shifted(i, i) += ridge;
    std::vector<double> x(given.row(t), given.row(t) + size);
    const std::vector<double> exact = DenseCholesky::of_independent_rows(shifted, 0).solve(x);
    band.solve(ridge, x.data());
    double form = 0;
    for (Index i = 0; i < size; ++i) {
      check_near(x[i], exact[i], 1e-11 / ridge, "a solution");
      form += coordinates(t, i) * coordinates(t, i) / (values[i] + ridge);
    }
    check_near(form / dot(given.row(t), exact.data(), size), 1, 1e-11, "the coordinates");
  }
}

Matrix cross_products(Index size, Index rank) {
  const Matrix x = normal_matrix(size, rank, size);
  return product(x, transposed(x));
}

}  // namespace

void run_tests() {
  for (const Index size : {1, 2, 3, 16, 17, 18, 19, 32, 33, 34, 47, 48, 49, 64, 65, 97, 150}) {
    compare(cross_products(size, 2 * size));
    compare(cross_products(size, 1 + size / 3));
    // Equal eigenvalues and nothing to clear; then a chain, whose spectrum is symmetric.
    Matrix sparse(size, size);
    for (Index i = 0; i < size; ++i) sparse(i, i) = 1e-80;
    compare(sparse);
    for (Index i = 1; i < size; ++i) sparse(i, i - 1) = 5e-81;
    compare(sparse);
  }
  compare(cross_products(390, 380));  // wide enough for threads
}

}  // namespace pacbayes::tests
