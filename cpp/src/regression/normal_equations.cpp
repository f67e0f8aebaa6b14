#include "pacbayes/regression/normal_equations.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/vectors.hpp"

namespace pacbayes {
namespace {

// A sum of squares within this many of its estimated errors of zero is taken to be zero.
constexpr double error_margin = 32;

// What is left of a column once the pivots so far have been regressed out of it.
struct Remainder {
  Index column;
  DoubleDouble square;
  double error;

  bool is_noise() const { return square.hi <= error_margin * error; }
};

// The position of the best pivot in [begin, end), or -1 if all of those are dependent.
Index best_pivot(const std::vector<Remainder>& remainders, Index begin, Index end,
                 std::span<const double> priority) {
  Index best = -1;
  double greatest = -1;
  for (Index i = begin; i < end; ++i) {
    const Remainder& candidate = remainders[i];
    if (candidate.is_noise()) continue;
    const double length = std::sqrt(candidate.square.hi) * priority[candidate.column];
    if (length > greatest) std::tie(best, greatest) = std::pair(i, length);
  }
  return best;
}

}  // namespace

NormalEquations::NormalEquations(const Statistics& statistics, bool centred)
    : features_(statistics.features()),
      columns_(statistics.columns()),
      rank_limit_(statistics.rows() - (centred ? 1 : 0)) {
  statistics.require_solvable(centred);
  statistics.require_dense("selection, the lasso, the g prior, the ard prior or a data-free prior");
  entries_ = ExtendedVector(triangle_size(columns_));
  for (Index i = 0; i < columns_; ++i) {
    const double square = statistics.cross(i, i, centred).hi;
    const double unit = square > 0 ? std::ldexp(1.0, -std::ilogb(std::sqrt(square))) : 1.0;
    units_.push_back(unit);
    errors_.push_back(statistics.error(i, centred) * unit * unit);
    for (Index j = 0; j <= i; ++j) {
      entries_.set(triangle_index(i, j),
                   scaled(scaled(statistics.cross(i, j, centred), unit), units_[j]));
    }
    if (i < features_) continue;
    // A target computed from the features in doubles misses them by a few units in its last place.
    const double mean = centred ? statistics.mean(i).hi * unit : 0;
    const double variation = square * unit * unit;
    const double rounding = 0x1p-102 * (variation + statistics.weight().hi * mean * mean);
    rounding_floors_.push_back(std::min(rounding, 1e-14 * variation));
  }
}

ExtendedVector NormalEquations::residual(Index target, const ExtendedVector& w) const {
  ExtendedVector result(features_);
  result.add_multiple(0, 1.0, entries_, triangle_size(features_ + target), features_);
  if (std::ranges::all_of(w.hi, [](double value) { return value == 0; })) return result;
  // A row of the triangle is also a column of the rest.
  for (Index j = 0; j < features_; ++j) {
    const Index row = triangle_size(j);
    DoubleDouble product;
    kernels::vectors().dot_extended(&entries_.hi[row], &entries_.lo[row], w.hi.data(), w.lo.data(),
                                    j + 1, &product.hi, &product.lo);
    result.set(j, result[j] - product);
    result.add_multiple(0, -w[j], entries_, row, j);
  }
  return result;
}

PivotedCholesky pivoted_cholesky(const NormalEquations& equations,
                                 std::span<const double> priority) {
  // The targets ride along as last columns that are never pivots.
  std::vector<Remainder> remainders;
  const Index features = equations.features(), targets = equations.targets();
  const double own_error = 0x1p-104 * std::sqrt(features + 1.0);
  for (Index j = 0; j < features + targets; ++j) {
    if (j < features && !(priority[j] > 0)) continue;
    remainders.push_back({j, equations(j, j), equations.error(j) + own_error * equations(j, j).hi});
  }
  const Index width = std::ssize(remainders), candidates = width - targets;

  std::vector<ExtendedVector> rows;
  for (Index step = 0; step < std::min(candidates, equations.rank_limit()); ++step) {
    checkpoint();
    const Index best = best_pivot(remainders, step, candidates, priority);
    if (best < 0) break;
    std::swap(remainders[step], remainders[best]);
    const Remainder& pivot = remainders[step];
    const Index next = step + 1;

    ExtendedVector sums(width), row(width);
    for (Index i = next; i < width; ++i) sums.set(i, equations(pivot.column, remainders[i].column));
    for (ExtendedVector& earlier : rows) {
      std::swap(earlier.hi[step], earlier.hi[best]);
      std::swap(earlier.lo[step], earlier.lo[best]);
      sums.add_multiple(next, -earlier[step], earlier, next, width - next);
    }
    const DoubleDouble root = square_root(pivot.square);
    row.set(step, root);
    row.add_multiple(next, DoubleDouble(1) / root, sums, next, width - next);
    for (Index i = next; i < width; ++i) {
      const double multiplier = row.hi[i] / root.hi;
      remainders[i].square -= row[i] * row[i];
      remainders[i].error += multiplier * multiplier * pivot.error;
    }
    rows.push_back(std::move(row));
  }

  PivotedCholesky result;
  result.rank = std::ssize(rows);
  result.factor = Matrix(result.rank, candidates);
  result.projections = Matrix(targets, result.rank);
  for (Index i = 0; i < candidates; ++i) result.order.push_back(remainders[i].column);
  for (Index k = 0; k < result.rank; ++k) {
    std::copy_n(rows[k].hi.data(), candidates, result.factor.row(k));
    for (Index t = 0; t < targets; ++t) result.projections(t, k) = rows[k].hi[candidates + t];
  }
  for (Index t = 0; t < targets; ++t) {
    const Remainder& rest = remainders[candidates + t];
    const bool exact = result.rank == equations.rank_limit() || rest.is_noise() ||
                       rest.square.hi <= equations.rounding_floor(t);
    result.residuals.push_back(exact ? 0 : rest.square.hi);
  }
  return result;
}

}  // namespace pacbayes
