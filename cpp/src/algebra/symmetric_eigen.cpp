// The eigenvectors of a symmetric matrix: Householder's reduction to three diagonals, and then QR
// steps with Wilkinson's shift (Golub and Van Loan, Matrix Computations, section 8.3).

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "algebra/decompositions.hpp"
#include "kernels/eigen.hpp"
#include "pacbayes/algebra/lapack.hpp"
#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/panel.hpp"

namespace pacbayes {
namespace {

// LAPACK is quicker from here on. Below, its threads cost more than it saves: they go on spinning
// after the call, and halve the speed of the next pass over the rows.
constexpr Index widest_own_problem = 768;

// A symmetric matrix on its way to a diagonal one, and a record of the steps that took it there.
class Reduction {
 public:
  Reduction(const Matrix& matrix, double unit)
      : size_(matrix.rows()), rows_(size_, size_), diagonal_(size_), beside_(size_) {
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j <= i; ++j) row(i)[j] = matrix(i, j) / unit;
    }
  }

  // Clears the rows from the last up, and leaves each one's mirror in its place. The update that a
  // mirror owes the rows above is paid during the next one's sweep.
  void tridiagonalise() {
    Panel vectors(3, size_);
    const double* p = vectors.column(0);
    double *q = vectors.column(1), *w = vectors.column(2);
    for (Index k = size_ - 1; k >= 0; --k) {
      checkpoint();
      double* v = row(k);
      add_multiple(-p[k], q, v, k + 1);
      add_multiple(-q[k], p, v, k + 1);
      diagonal_[k] = v[k];
      if (k == 0) break;
      beside_[k - 1] = make_mirror(v, k);
      kernels::eigen().sweep({row(0), rows_.stride(), k, p, q, v, w});
      add_multiple(-dot(w, v, k) / 2, v, w, k);
      p = v;
      std::swap(q, w);
    }
  }

  // Whether it settled.
  bool diagonalise() {
    const auto negligible = [&](Index k) { return std::abs(beside_[k]) <= 0x1p-53; };
    rotations_.reserve(size_ * size_ * 5 / 4);
    for (Index last = size_ - 1; last > 0;) {
      if (negligible(last - 1)) {
        beside_[--last] = 0;
        continue;
      }
      if (std::ssize(steps_) > 10 * size_) return false;
      checkpoint();
      Index first = last - 1;
      while (first > 0 && !negligible(first - 1)) --first;
      qr_step(first, last);
    }
    return true;
  }

  // Replays the steps on the identity, a slab of columns at a time.
  EigenDecomposition result(double unit, const Execution& execution) const {
    std::vector<Index> order(size_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return diagonal_[i]; });
    EigenDecomposition found{std::vector<double>(size_), Matrix(size_, size_)};
    for (Index i = 0; i < size_; ++i) found.values[i] = diagonal_[order[i]] * unit;

    const auto& kernel = kernels::eigen();
    const Index width = kernel.slab_width;
    parallel_for(size_ < 128 ? Execution{1} : execution, ceil_divide(size_, width),
                 [&](Index task, int) {
                   const Index first = task * width, columns = std::min(width, size_ - first);
                   Panel memory(1, size_ * width);
                   double* slab = memory.column(0);
                   for (Index j = 0; j < columns; ++j) slab[(first + j) * width + j] = 1;
                   for (Index k = size_ - 1; k > 0; --k) kernel.reflect(rows_.column(k), k, slab);
                   const kernels::Rotation* next = rotations_.data();
                   for (const auto& [top, count] : steps_) {
                     kernel.rotate(next, count, slab + top * width);
                     next += count;
                   }
                   for (Index i = 0; i < size_; ++i) {
                     std::copy_n(slab + order[i] * width, columns, found.vectors.row(i) + first);
                   }
                 });
    return found;
  }

 private:
  double* row(Index i) { return rows_.column(i); }

  // Turns x into v such that I - v v' takes x to a multiple of the last axis, and returns that.
  static double make_mirror(double* x, Index size) {
    double& pivot = x[size - 1];
    const double length = std::copysign(std::sqrt(dot(x, x, size)), pivot);
    if (std::abs(length) < 1e-100) {
      std::fill_n(x, size, 0.0);
      return 0;
    }
    pivot += length;
    const double scale = 1 / std::sqrt(length * pivot);
    for (Index i = 0; i < size; ++i) x[i] *= scale;
    return -length;
  }

  // Chases the bulge of one shifted step from row `first` down to row `last`.
  void qr_step(Index first, Index last) {
    double *d = diagonal_.data(), *e = beside_.data();
    const double gap = (d[last - 1] - d[last]) / 2, corner = e[last - 1];
    const double shift =
        d[last] - corner * corner / (gap + std::copysign(std::hypot(gap, corner), gap));
    double x = d[first] - shift, bulge = e[first];
    Index k = first;
    for (; k < last; ++k) {
      const double length = std::sqrt(x * x + bulge * bulge);
      if (length < 1e-100) break;
      const double c = x / length, s = bulge / length;
      if (k > first) e[k - 1] = length;
      const double spread = (d[k + 1] - d[k]) * s + 2 * c * e[k];
      d[k] += s * spread;
      d[k + 1] -= s * spread;
      x = e[k] = c * spread - e[k];
      bulge = s * e[k + 1];
      e[k + 1] *= c;
      rotations_.push_back({c, s});
    }
    steps_.emplace_back(first, k - first);
  }

  Index size_;
  Panel rows_;  // for its aligned memory
  std::vector<double> diagonal_;
  std::vector<double> beside_;  // entry k is at (k, k + 1)
  std::vector<kernels::Rotation> rotations_;
  std::vector<std::pair<Index, Index>> steps_;  // the first row, and the number of rotations
};

std::optional<EigenDecomposition> own_decomposition(const Matrix& matrix,
                                                    const Execution& execution) {
  double largest = 0;
  for (Index i = 0; i < matrix.rows(); ++i) largest = std::max(largest, matrix(i, i));
  if (!std::isnormal(largest)) return std::nullopt;
  const double unit = std::ldexp(1.0, std::ilogb(largest));
  Reduction reduction(matrix, unit);
  reduction.tridiagonalise();
  if (!reduction.diagonalise()) return std::nullopt;
  return reduction.result(unit, execution);
}

}  // namespace

std::optional<EigenDecomposition> eigen_decomposition(Matrix matrix, const Execution& execution) {
  const auto dsyevd = matrix.rows() > widest_own_problem ? lapack().dsyevd : nullptr;
  if (dsyevd == nullptr) return own_decomposition(matrix, execution);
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

}  // namespace pacbayes
