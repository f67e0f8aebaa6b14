#include "pacbayes/algebra/dense_cholesky.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "algebra/strip.hpp"
#include "pacbayes/algebra/products.hpp"

namespace pacbayes {
namespace {

// A few rows of L in the making. They solve a triangular system in the rows above them, so they can
// advance as far as those are finished while other threads work on the rest.
class RowsOfFactor {
 public:
  void start(Matrix& matrix, Index first) {
    matrix_ = &matrix;
    first_ = first;
    count_ = std::min(strip_width, matrix.rows() - first);
    solved_ = 0;
    strip_.load_transposed(matrix, first, 0, first + count_);
  }

  // False if the columns before `end` were solved already.
  bool advance(Index end) {
    if (end == solved_) return false;
    Matrix& a = *matrix_;
    kernels::strips().substitute(a.data(), a.columns(), solved_, end, strip_.row(0));
    Strip::for_tiles(count_, solved_, end,
                     [&](Index i, Index k) { a(first_ + i, k) = strip_.row(k)[i]; });
    kernels::strips().subtract(a.row(first_) + solved_, a.columns(), count_, end - solved_,
                               strip_.row(solved_), strip_.row(first_));
    solved_ = end;
    return true;
  }

  // Returns the row after the last.
  Index finish(double least_pivot) {
    advance(first_);
    for (Index i = 0; i < count_; ++i) {
      double* row = matrix_->row(first_ + i) + first_;
      double* column = strip_.row(first_ + i);
      for (Index k = 0; k < i; ++k) row[k] = strip_.row(first_ + k)[i];
      kernels::strips().subtract(row, 0, 1, i, strip_.row(first_), column);
      row[i] = column[i] > least_pivot * std::abs(row[i]) ? std::sqrt(column[i]) : infinity;
      for (Index k = 0; k < count_; ++k) column[k] = k > i ? column[k] / row[i] : 0;
    }
    return first_ + count_;
  }

 private:
  Matrix* matrix_ = nullptr;
  Index first_ = 0, count_ = 0, solved_ = 0;
  Strip strip_;
};

}  // namespace

DenseCholesky::DenseCholesky(Matrix lower) : lower_(std::move(lower)) {}

DenseCholesky DenseCholesky::of_independent_rows(Matrix matrix, double least_pivot,
                                                 const Execution& execution) {
  const Index size = matrix.rows(), tasks = ceil_divide(size, strip_width);
  const Execution team = worth_threads(execution, size * size * size / 6);
  const Index window = team.workers(tasks) + 1;
  std::vector<RowsOfFactor> open(window);
  std::atomic<Index> finished = 0;
  ordered_for(
      team, tasks, window,
      [&](Index task, int) {
        open[task % window].start(matrix, task * strip_width);
        while (open[task % window].advance(finished)) checkpoint();
      },
      [&](Index task) { finished = open[task % window].finish(least_pivot); });
  return DenseCholesky(std::move(matrix));
}

std::optional<DenseCholesky> DenseCholesky::factorise(Matrix matrix, double least_pivot,
                                                      Index* failed_row,
                                                      const Execution& execution) {
  DenseCholesky factor = of_independent_rows(std::move(matrix), least_pivot, execution);
  for (Index i = 0; i < factor.lower_.rows(); ++i) {
    if (factor.lower_(i, i) < infinity) continue;
    if (failed_row != nullptr) *failed_row = i;
    return std::nullopt;
  }
  return factor;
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
  return transposed(DenseCholesky(*this).inverse_root());
}

Matrix DenseCholesky::inverse_root(const Execution& execution) && {
  Matrix& a = lower_;
  const Index size = a.rows();
  // Only the part above the diagonal is written while other threads still read L.
  for_each_strip(size, worth_threads(execution, size * size * size / 6),
                 [&](Index first, Index count, Strip& strip, Strip&) {
                   strip.clear(size - first);
                   for (Index i = 0; i < count; ++i) strip.row(i)[i] = 1;
                   kernels::strips().substitute(&a(first, first), size, 0, size - first,
                                                strip.row(0));
                   Strip::for_tiles(count, 0, size - first, [&](Index i, Index k) {
                     if (k > i) a(first + i, first + k) = strip.row(k)[i];
                   });
                 });
  for (Index i = 0; i < size; ++i) {
    std::fill_n(a.row(i), i, 0.0);
    a(i, i) = 1 / a(i, i);
  }
  return std::move(a);
}

}  // namespace pacbayes
