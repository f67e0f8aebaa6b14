// The eigenvectors of a symmetric matrix: Householder's reduction to three diagonals, and then QR
// steps with Wilkinson's shift (Golub and Van Loan, Matrix Computations, section 8.3).

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "decompositions.hpp"
#include "kernels/vectors.hpp"
#include "pacbayes/execution.hpp"
#include "pacbayes/lapack.hpp"

namespace pacbayes {
namespace {

// LAPACK is quicker from here on. Below, its threads cost more than it saves: they go on spinning
// after the call, and halve the speed of the next pass over the rows.
constexpr Index widest_own_problem = 256;

// matrix = basis' T basis, where T has `diagonal`, and beside[k] at (k, k + 1).
struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> beside;
  Matrix basis;
};

// Turns x into v such that I - v v' takes x to a multiple of the first axis, and returns that.
double make_mirror(double* x, Index size) {
  const double length = std::copysign(std::sqrt(dot(x, x, size)), x[0]);
  if (std::abs(length) < 1e-100) {
    std::fill_n(x, size, 0.0);
    return 0;
  }
  x[0] += length;
  const double scale = 1 / std::sqrt(length * x[0]);
  for (Index i = 0; i < size; ++i) x[i] *= scale;
  return -length;
}

Tridiagonal tridiagonalise(Matrix a) {
  const Index n = a.rows();
  Tridiagonal result{std::vector<double>(n), std::vector<double>(n), Matrix(n, n)};
  std::vector<double> w(n);
  for (Index k = 0; k < n; ++k) {
    result.diagonal[k] = a(k, k);
    const Index first = k + 1, size = n - first;
    if (size == 0) break;
    checkpoint();
    double* v = a.row(k) + first;
    result.beside[k] = make_mirror(v, size);
    for (Index i = 0; i < size; ++i) w[i] = dot(a.row(first + i) + first, v, size);
    add_multiple(-dot(w.data(), v, size) / 2, v, w.data(), size);
    for (Index i = 0; i < size; ++i) {
      add_multiple(-v[i], w.data(), a.row(first + i) + first, size);
      add_multiple(-w[i], v, a.row(first + i) + first, size);
    }
  }
  for (Index k = n - 1; k >= 0; --k) {
    result.basis(k, k) = 1;
    const Index first = k + 1, size = n - first;
    const double* v = a.row(k) + first;
    for (Index i = first; i < n; ++i) {
      double* row = result.basis.row(i) + first;
      add_multiple(-dot(row, v, size), v, row, size);
    }
  }
  return result;
}

// Chases the bulge of one shifted step from row `first` down to row `last`.
void qr_step(Tridiagonal& t, Index first, Index last) {
  auto& [d, e, basis] = t;
  const double gap = (d[last - 1] - d[last]) / 2, corner = e[last - 1];
  const double shift =
      d[last] - corner * corner / (gap + std::copysign(std::hypot(gap, corner), gap));
  const auto rotate = kernels::vectors().rotate;
  double x = d[first] - shift, bulge = e[first];
  for (Index k = first; k < last; ++k) {
    const double length = std::sqrt(x * x + bulge * bulge);
    if (length < 1e-100) return;
    const double c = x / length, s = bulge / length;
    if (k > first) e[k - 1] = length;
    const double spread = (d[k + 1] - d[k]) * s + 2 * c * e[k];
    d[k] += s * spread;
    d[k + 1] -= s * spread;
    x = e[k] = c * spread - e[k];
    bulge = s * e[k + 1];
    e[k + 1] *= c;
    rotate(c, s, basis.row(k), basis.row(k + 1), basis.columns());
  }
}

std::optional<EigenDecomposition> own_decomposition(Matrix matrix) {
  const Index n = matrix.rows();
  double largest = 0;
  for (Index i = 0; i < n; ++i) largest = std::max(largest, matrix(i, i));
  if (!std::isnormal(largest)) return std::nullopt;
  const double unit = std::ldexp(1.0, std::ilogb(largest));
  for (Index i = 0; i < n * n; ++i) matrix.data()[i] /= unit;

  Tridiagonal t = tridiagonalise(std::move(matrix));
  const auto negligible = [&](Index k) { return std::abs(t.beside[k]) <= 0x1p-53; };
  for (Index last = n - 1, steps = 0; last > 0;) {
    if (negligible(last - 1)) {
      t.beside[--last] = 0;
      continue;
    }
    if (++steps > 30 * n) return std::nullopt;
    checkpoint();
    Index first = last - 1;
    while (first > 0 && !negligible(first - 1)) --first;
    qr_step(t, first, last);
  }

  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return t.diagonal[i]; });
  EigenDecomposition result{std::vector<double>(n), Matrix(n, n)};
  for (Index i = 0; i < n; ++i) {
    result.values[i] = t.diagonal[order[i]] * unit;
    std::copy_n(t.basis.row(order[i]), n, result.vectors.row(i));
  }
  return result;
}

}  // namespace

std::optional<EigenDecomposition> eigen_decomposition(Matrix matrix) {
  const auto dsyevd = matrix.rows() > widest_own_problem ? lapack().dsyevd : nullptr;
  if (dsyevd == nullptr) return own_decomposition(std::move(matrix));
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
