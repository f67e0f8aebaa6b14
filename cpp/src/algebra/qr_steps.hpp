// What both reductions to three diagonals share: Householder's reflection, and the QR steps that
// follow (Golub and Van Loan, Matrix Computations, section 8.3). Entries are about 1 or less.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/eigen.hpp"
#include "pacbayes/base/execution.hpp"

namespace pacbayes {

// Turns x into v such that I - v v' takes x to a multiple of the last axis, and returns that.
inline double make_mirror(double* x, Index size) {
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

// One step for each shift, from row `first` down to row `last`. A rotation waits long for the one
// before it, so the steps' bulges go down together, a few rows apart.
template <std::size_t count, class Rotate>
void qr_steps(double* d, double* e, Index first, Index last,
              const std::array<double, count>& shifts, const Rotate& rotate) {
  constexpr Index lag = 3, steps = count;
  std::array<double, count> xs{}, bulges{};
  for (Index lead = first; lead < last + lag * (steps - 1); ++lead) {
#pragma GCC unroll 8
    for (Index step = 0; step < steps; ++step) {
      const Index k = lead - lag * step;
      if (k < first || k >= last) continue;
      const double x = k > first ? xs[step] : d[k] - shifts[step];
      const double bulge = k > first ? bulges[step] : e[k];
      const double length = std::sqrt(x * x + bulge * bulge);
      double c = 1, s = 0;
      if (length >= 1e-100) {
        c = x / length;
        s = bulge / length;
      }
      if (k > first) e[k - 1] = length;
      const double spread = (d[k + 1] - d[k]) * s + 2 * c * e[k];
      d[k] += s * spread;
      d[k + 1] -= s * spread;
      xs[step] = e[k] = c * spread - e[k];
      bulges[step] = s * e[k + 1];
      e[k + 1] *= c;
      rotate(k, kernels::Rotation{c, s});
    }
  }
}

inline void ignore_rotation(Index /*row*/, kernels::Rotation /*rotation*/) {}

// Turns d into the eigenvalues, and calls rotate(k, rotation) for each rotation of rows k and
// k + 1. Entry k of e, which is spent, is at (k, k + 1). It takes up to `together` steps at once.
// False if the values do not settle.
template <Index together, class Rotate>
bool diagonalise(double* d, double* e, Index size, const Rotate& rotate) {
  const auto negligible = [&](Index k) { return std::abs(e[k]) <= 0x1p-53; };
  for (Index last = size - 1, steps = 0, fruitless = 0; last > 0;) {
    if (negligible(last - 1)) {
      e[--last] = 0;
      fruitless = 0;
      continue;
    }
    if (++steps > 10 * size) return false;
    checkpoint();
    Index first = last - 1;
    while (first > 0 && !negligible(first - 1)) --first;
    if constexpr (together > 1) {
      // The shifts are the eigenvalues of the corner. Only Wilkinson's is sure to converge.
      if (last - first > 8 * together && ++fruitless <= 4) {
        std::array<double, together> shifts{}, beside{};
        std::copy_n(d + last + 1 - together, together, shifts.data());
        std::copy_n(e + last + 1 - together, together - 1, beside.data());
        diagonalise<1>(shifts.data(), beside.data(), together, ignore_rotation);
        qr_steps(d, e, first, last, shifts, rotate);
        continue;
      }
    }
    const double gap = (d[last - 1] - d[last]) / 2, corner = e[last - 1];
    const double shift =
        d[last] - corner * corner / (gap + std::copysign(std::hypot(gap, corner), gap));
    qr_steps(d, e, first, last, std::array{shift}, rotate);
  }
  return true;
}

// The values' positions from the least up.
inline std::vector<Index> increasing_order(const std::vector<double>& values) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return values[i]; });
  return order;
}

}  // namespace pacbayes
