// Householder's reduction to three diagonals, and then QR steps with Wilkinson's shift (Golub and
// Van Loan, Matrix Computations, section 8.3).

#include "pacbayes/algebra/tridiagonal.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "algebra/decompositions.hpp"
#include "kernels/eigen.hpp"

namespace pacbayes {
namespace {

// Turns x into v such that I - v v' takes x to a multiple of the last axis, and returns that.
double make_mirror(double* x, Index size) {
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
template <class Rotate>
void qr_step(double* d, double* e, Index first, Index last, const Rotate& rotate) {
  const double gap = (d[last - 1] - d[last]) / 2, corner = e[last - 1];
  const double shift =
      d[last] - corner * corner / (gap + std::copysign(std::hypot(gap, corner), gap));
  double x = d[first] - shift, bulge = e[first];
  for (Index k = first; k < last; ++k) {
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
    rotate(k, kernels::Rotation{c, s});
  }
}

// Turns `diagonal` into the eigenvalues, and calls rotate(k, rotation) for each rotation of rows k
// and k + 1. Returns the eigenvalues' positions from the least up, or none if they do not settle.
template <class Rotate>
std::vector<Index> diagonalise(std::vector<double>& diagonal, std::vector<double> beside,
                               const Rotate& rotate) {
  const auto negligible = [&](Index k) { return std::abs(beside[k]) <= 0x1p-53; };
  const Index size = std::ssize(diagonal);
  for (Index last = size - 1, steps = 0; last > 0;) {
    if (negligible(last - 1)) {
      beside[--last] = 0;
      continue;
    }
    if (++steps > 10 * size) return {};
    checkpoint();
    Index first = last - 1;
    while (first > 0 && !negligible(first - 1)) --first;
    qr_step(diagonal.data(), beside.data(), first, last, rotate);
  }
  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return diagonal[i]; });
  return order;
}

}  // namespace

// Rows are cleared from the last up, and each leaves its mirror in its place. The update that a
// mirror owes the rows above is applied during the next one's sweep, which halves the memory
// traffic.
Tridiagonal::Tridiagonal(const Matrix& matrix)
    : size_(matrix.rows()), mirrors_(size_, size_), diagonal_(size_), beside_(size_) {
  for (Index i = 0; i < size_; ++i) unit_ = std::max(unit_, matrix(i, i));
  unit_ = std::ldexp(1.0, std::ilogb(unit_));
  for (Index i = 0; i < size_; ++i)
    add_multiple(1 / unit_, matrix.row(i), mirrors_.column(i), i + 1);
  Panel vectors(3, size_);
  const double* p = vectors.column(0);
  double *q = vectors.column(1), *w = vectors.column(2);
  for (Index k = size_ - 1; k >= 0; --k) {
    checkpoint();
    double* v = mirrors_.column(k);
    add_multiple(-p[k], q, v, k + 1);
    add_multiple(-q[k], p, v, k + 1);
    diagonal_[k] = v[k];
    if (k == 0) break;
    beside_[k - 1] = make_mirror(v, k);
    kernels::eigen().sweep({mirrors_.column(0), mirrors_.stride(), k, p, q, v, w});
    add_multiple(-dot(w, v, k) / 2, v, w, k);
    p = v;
    std::swap(q, w);
  }
}

void Tridiagonal::reflect(Index k, double* vector) const {
  add_multiple(-dot(mirrors_.column(k), vector, k), mirrors_.column(k), vector, k);
}

std::optional<std::vector<double>> Tridiagonal::eigenvalues(Matrix& vectors) const {
  const Index count = vectors.rows();
  for (Index t = 0; t < count; ++t) {
    for (Index k = size_ - 1; k > 0; --k) reflect(k, vectors.row(t));
  }
  Matrix entries = transposed(vectors);
  std::vector<double> unsorted = diagonal_, values;
  const auto order = diagonalise(unsorted, beside_, [&](Index k, kernels::Rotation rotation) {
    double *upper = entries.row(k), *lower = entries.row(k + 1);
    for (Index t = 0; t < count; ++t) {
      const double x = upper[t], y = lower[t];
      upper[t] = rotation.cosine * x + rotation.sine * y;
      lower[t] = rotation.cosine * y - rotation.sine * x;
    }
  });
  if (order.empty()) return std::nullopt;
  for (Index i = 0; i < size_; ++i) {
    values.push_back(unsorted[order[i]] * unit_);
    for (Index t = 0; t < count; ++t) vectors(t, i) = entries(order[i], t);
  }
  return values;
}

// Records the rotations, and replays all steps on the identity, a slab of its columns at a time.
Matrix Tridiagonal::eigenvectors(const Execution& execution) const {
  std::vector<kernels::Rotation> rotations;
  rotations.reserve(size_ * size_ * 5 / 4);
  std::vector<std::pair<Index, Index>> runs;  // the first row, and the number of rotations
  std::vector<double> values = diagonal_;
  const auto order = diagonalise(values, beside_, [&](Index k, kernels::Rotation rotation) {
    if (runs.empty() || runs.back().first + runs.back().second != k) runs.emplace_back(k, 0);
    ++runs.back().second;
    rotations.push_back(rotation);
  });
  Matrix vectors(size_, size_);
  const auto& kernel = kernels::eigen();
  const Index width = kernel.slab_width;
  const auto replay = [&](Index task, int) {
    const Index first = task * width, columns = std::min(width, size_ - first);
    Panel memory(1, size_ * width);
    double* slab = memory.column(0);
    for (Index j = 0; j < columns; ++j) slab[(first + j) * width + j] = 1;
    for (Index k = size_ - 1; k > 0; --k) kernel.reflect(mirrors_.column(k), k, slab);
    const kernels::Rotation* next = rotations.data();
    for (const auto& [top, count] : runs) {
      kernel.rotate(next, count, slab + top * width);
      next += count;
    }
    for (Index i = 0; i < size_; ++i) {
      std::copy_n(slab + order[i] * width, columns, vectors.row(i) + first);
    }
  };
  parallel_for(size_ < 128 ? Execution{1} : execution, ceil_divide(size_, width), replay);
  return vectors;
}

void Tridiagonal::solve(double ridge, double* b) const {
  for (Index k = size_ - 1; k > 0; --k) reflect(k, b);
  std::vector<double> pivots = diagonal_;
  for (double& pivot : pivots) pivot += ridge / unit_;
  for (Index i = 1; i < size_; ++i) {
    const double multiplier = beside_[i - 1] / pivots[i - 1];
    pivots[i] -= multiplier * beside_[i - 1];
    b[i] -= multiplier * b[i - 1];
  }
  for (Index i = size_ - 1; i >= 0; --i) {
    b[i] = (b[i] - (i + 1 < size_ ? beside_[i] * b[i + 1] : 0)) / pivots[i];
  }
  for (Index k = 1; k < size_; ++k) reflect(k, b);
  for (Index i = 0; i < size_; ++i) b[i] /= unit_;
}

}  // namespace pacbayes
