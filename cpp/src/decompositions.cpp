#include "decompositions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/errors.hpp"
#include "pacbayes/execution.hpp"
#include "pacbayes/lapack.hpp"

namespace pacbayes {
namespace {

std::optional<SingularDecomposition> lapack_singular(Matrix matrix, const Matrix& targets) {
  const auto dgesdd = lapack().dgesdd;
  if (dgesdd == nullptr) return std::nullopt;
  // LAPACK reads the row-major matrix as its transpose, so the two sides trade places.
  int tall = static_cast<int>(matrix.columns()), rank = static_cast<int>(matrix.rows());
  SingularDecomposition result{std::vector<double>(rank), Matrix(tall, tall),
                               Matrix(targets.rows(), rank)};
  Matrix left(rank, rank);
  std::vector<int> integers(Index{8} * rank);
  char all = 'A';
  int info = 0;
  const auto call = [&](double* work, int size) {
    dgesdd(&all, &tall, &rank, matrix.data(), &tall, result.values.data(), result.right.data(),
           &tall, left.data(), &rank, work, &size, integers.data(), &info);
  };
  double size = 0;
  call(&size, -1);
  std::vector<double> work(static_cast<Index>(size));
  call(work.data(), static_cast<int>(size));
  if (info != 0) return std::nullopt;
  for (Index t = 0; t < targets.rows(); ++t) {
    for (Index k = 0; k < rank; ++k) {
      add_multiple(targets(t, k), left.row(k), result.projections.row(t), rank);
    }
  }
  return result;
}

// The tangent of the rotation that makes two rows orthogonal, from their squares and product.
double orthogonalising_tangent(double first, double second, double product) {
  const double half_gap = (second - first) / 2;
  return product / (half_gap + std::copysign(std::hypot(half_gap, product), half_gap));
}

// One-sided Jacobi on the first `length` columns; the others follow along. On a pivoted Cholesky
// factor it finds even tiny singular values to high relative accuracy.
void orthogonalise_rows(Matrix& matrix, Index length) {
  constexpr int most_sweeps = 60;
  const double tolerance = 0x1p-52 * std::sqrt(length + 4.0);
  std::vector<double> squares;
  const auto square = [&](Index i) { return dot(matrix.row(i), matrix.row(i), length); };
  for (Index i = 0; i < matrix.rows(); ++i) squares.push_back(square(i));
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    bool rotated = false;
    for (Index i = 1; i < matrix.rows(); ++i) {
      checkpoint();
      for (Index j = 0; j < i; ++j) {
        double *a = matrix.row(j), *b = matrix.row(i);
        const double product = dot(a, b, length);
        if (std::abs(product) <= tolerance * std::sqrt(squares[i]) * std::sqrt(squares[j]))
          continue;
        const double tangent = orthogonalising_tangent(squares[j], squares[i], product);
        if (tangent == 0) continue;
        const double cosine = 1 / std::sqrt(1 + tangent * tangent), sine = cosine * tangent;
        for (Index k = 0; k < matrix.columns(); ++k) {
          const double old_a = a[k];
          a[k] = cosine * old_a - sine * b[k];
          b[k] = sine * old_a + cosine * b[k];
        }
        squares[i] = square(i);
        squares[j] = square(j);
        rotated = true;
      }
    }
    if (!rotated) return;
  }
  throw NumericalError("the columns could not be decomposed: rescale them");
}

// Fills the rows from `rank` on with an orthonormal basis of what the earlier, orthonormal rows
// leave out, by Householder reflections.
void complete_basis(Matrix& basis, Index rank) {
  const Index size = basis.columns();
  if (rank == size) return;
  Matrix mirrors(rank, size);
  const auto reflect = [&](Index k, double* vector) {
    const double* mirror = mirrors.row(k) + k;
    add_multiple(-dot(mirror, vector + k, size - k) / std::abs(*mirror), mirror, vector + k,
                 size - k);
  };
  for (Index k = 0; k < rank; ++k) {
    std::copy_n(basis.row(k), size, mirrors.row(k));
    for (Index earlier = 0; earlier < k; ++earlier) reflect(earlier, mirrors.row(k));
    mirrors(k, k) += std::copysign(1.0, mirrors(k, k));
  }
  for (Index i = rank; i < size; ++i) {
    checkpoint();
    basis(i, i) = 1;
    for (Index k = rank - 1; k >= 0; --k) reflect(k, basis.row(i));
  }
}

SingularDecomposition jacobi_singular(const Matrix& matrix, const Matrix& targets) {
  const Index rank = matrix.rows(), size = matrix.columns();
  Matrix work(rank, size + targets.rows());
  for (Index k = 0; k < rank; ++k) {
    std::copy_n(matrix.row(k), size, work.row(k));
    for (Index t = 0; t < targets.rows(); ++t) work(k, size + t) = targets(t, k);
  }
  orthogonalise_rows(work, size);
  SingularDecomposition result{{}, Matrix(size, size), Matrix(targets.rows(), rank)};
  for (Index k = 0; k < rank; ++k) {
    const double value = std::sqrt(dot(work.row(k), work.row(k), size));
    result.values.push_back(value);
    for (Index j = 0; j < size; ++j) result.right(k, j) = work(k, j) / value;
    for (Index t = 0; t < targets.rows(); ++t) result.projections(t, k) = work(k, size + t);
  }
  complete_basis(result.right, rank);
  return result;
}

}  // namespace

std::optional<EigenDecomposition> eigen_decomposition(Matrix matrix) {
  const auto dsyevd = lapack().dsyevd;
  if (dsyevd == nullptr) return std::nullopt;
  int order = static_cast<int>(matrix.rows()), info = 0;
  int work_size = 1 + 70 * order + 2 * order * order, integer_size = 3 + 5 * order;
  std::vector<double> values(order), work(work_size);
  std::vector<int> integers(integer_size);
  char vectors = 'V', lower = 'L';
  dsyevd(&vectors, &lower, &order, matrix.data(), &order, values.data(), work.data(), &work_size,
         integers.data(), &integer_size, &info);
  if (info != 0) return std::nullopt;
  return EigenDecomposition{std::move(values), std::move(matrix)};
}

SingularDecomposition singular_decomposition(const Matrix& matrix, const Matrix& targets,
                                             bool graded) {
  if (matrix.rows() >= fewest_lapack_columns) {
    auto quick = lapack_singular(matrix, targets);
    const double resolved = graded ? 1e-7 : 1e-15;
    if (quick && quick->values.back() > resolved * quick->values.front()) return std::move(*quick);
  }
  return jacobi_singular(matrix, targets);
}

}  // namespace pacbayes
