#include "algebra/decompositions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/algebra/lapack.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/base/execution.hpp"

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

// One-sided Jacobi: rotates pairs of rows until all are orthogonal. On a pivoted Cholesky factor it
// finds even tiny singular values to high relative accuracy. Each row is kept apart from its size,
// since the entries that matter can lie further below it than doubles reach.
class RowRotations {
 public:
  // `followers` has a row for each of the matrix's, and undergoes the same rotations.
  RowRotations(Matrix& rows, Matrix& followers) : rows_(rows), followers_(followers) {
    for (Index i = 0; i < rows.rows(); ++i) {
      double size = 0;
      for (Index k = 0; k < rows.columns(); ++k) size = std::max(size, std::abs(rows(i, k)));
      for (Index k = 0; k < rows.columns(); ++k) rows(i, k) /= size;
      sizes_.push_back(size);
      squares_.push_back(product(i, i));
    }
  }

  // Whether any pair was further from orthogonal than rounding explains.
  bool sweep() {
    const double tolerance = 0x1p-52 * std::sqrt(rows_.columns() + 4.0);
    bool unsettled = false;
    for (Index i = 1; i < rows_.rows(); ++i) {
      checkpoint();
      for (Index j = 0; j < i; ++j) {
        const auto [large, small] = sizes_[j] >= sizes_[i] ? std::pair(j, i) : std::pair(i, j);
        const double overlap = product(i, j);
        const bool oblique = std::abs(overlap) > tolerance * std::sqrt(squares_[i] * squares_[j]);
        // Between rows of very different sizes even a slight overlap counts, entry by entry.
        if (oblique || sizes_[small] < 1e-2 * sizes_[large]) rotate(large, small, overlap);
        unsettled = unsettled || oblique;
      }
    }
    return unsettled;
  }

  // Leaves the rows with length 1, and gives their true lengths.
  std::vector<double> normalise() {
    std::vector<double> lengths;
    for (Index i = 0; i < rows_.rows(); ++i) {
      const double length = std::sqrt(squares_[i]);
      for (Index k = 0; k < rows_.columns(); ++k) rows_(i, k) /= length;
      lengths.push_back(length * sizes_[i]);
    }
    return lengths;
  }

 private:
  double product(Index i, Index j) const {
    return dot(rows_.row(i), rows_.row(j), rows_.columns());
  }

  void rotate(Index large, Index small, double overlap) {
    if (overlap == 0) return;
    const double ratio = sizes_[small] / sizes_[large];
    const double half_gap = (ratio * ratio * squares_[small] - squares_[large]) / 2;
    const double slope =
        overlap / (half_gap + std::copysign(std::hypot(half_gap, ratio * overlap), half_gap));
    const double tangent = ratio * slope, cosine = 1 / std::sqrt(1 + tangent * tangent);
    const auto mix = [&](Matrix& matrix, double into_large, double into_small) {
      double *a = matrix.row(large), *b = matrix.row(small);
      for (Index k = 0; k < matrix.columns(); ++k) {
        const double old_a = a[k];
        a[k] = cosine * (old_a - into_large * b[k]);
        b[k] = cosine * (b[k] + into_small * old_a);
      }
    };
    mix(rows_, tangent * ratio, slope);
    mix(followers_, tangent, tangent);
    squares_[large] = product(large, large);
    squares_[small] = product(small, small);
  }

  Matrix& rows_;
  Matrix& followers_;
  std::vector<double> sizes_;
  std::vector<double> squares_;
};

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

SingularDecomposition jacobi_singular(Matrix matrix, const Matrix& targets) {
  Matrix followers = transposed(targets);
  RowRotations rotations(matrix, followers);
  for (int sweeps = 0; rotations.sweep(); ++sweeps) {
    if (sweeps == 60) throw NumericalError("the columns could not be decomposed: rescale them");
  }
  SingularDecomposition result{rotations.normalise(), Matrix(matrix.columns(), matrix.columns()),
                               transposed(followers)};
  std::copy_n(matrix.data(), matrix.rows() * matrix.columns(), result.right.data());
  complete_basis(result.right, matrix.rows());
  return result;
}

}  // namespace

std::optional<EigenDecomposition> lapack_eigen(Matrix matrix) {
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
