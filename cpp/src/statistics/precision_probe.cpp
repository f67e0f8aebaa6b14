#include "statistics/precision_probe.hpp"

#include <cmath>
#include <vector>

#include "pacbayes/algebra/dense_cholesky.hpp"
#include "pacbayes/algebra/products.hpp"

namespace pacbayes {
namespace {

constexpr double coefficient_margin = 1e12;
constexpr double residual_margin = 1e9;
// Multiplications that the compact columns may cost: a millisecond or two.
constexpr double compact_budget = 0x1p24;

enum class Verdict { dependent_features, exact_fit, clear };

// The columns to test: varying features, and then the targets.
struct Probe {
  std::vector<Index> columns;
  Index excused = 0;  // The first ones are indicators or splines, which are dependent by design.
  // What eliminating the largest category adds to their products' lower triangle, if there is one.
  Matrix eliminated;
};

bool is_indicator(const Statistics& statistics, Index column) {
  const double sum = (statistics.mean(column) * statistics.weight()).hi;
  return std::abs(statistics.cross(column, column, false).hi - sum) <= 1e-12 * sum;
}

// Each column's coordinates on the levels, and on the rows that have none.
Matrix coordinates_on(const std::vector<Index>& levels, const Statistics& statistics,
                      const std::vector<Index>& columns) {
  const Index count = std::ssize(levels);
  Matrix coordinates(std::ssize(columns), count + 1);
  DoubleDouble rest = statistics.weight();
  for (Index k = 0; k < count; ++k) {
    const DoubleDouble weight = statistics.mean(levels[k]) * statistics.weight();
    const double scale = 1 / std::sqrt(weight.hi);
    rest -= weight;
    for (Index i = 0; i < coordinates.rows(); ++i) {
      const double sum = statistics.cross(levels[k], columns[i], true).hi;
      coordinates(i, k) = sum * scale;
      coordinates(i, count) -= sum;
    }
  }
  const double scale = rest.hi > 1e-12 * statistics.weight().hi ? 1 / std::sqrt(rest.hi) : 0;
  for (Index i = 0; i < coordinates.rows(); ++i) coordinates(i, count) *= scale;
  return coordinates;
}

Probe plan_probe(const Statistics& statistics, const Rows& x) {
  const LevelRange largest = x.largest_category();
  std::vector<Index> levels, excused, sparse, dense;
  Index j = 0;
  for (const ColumnGroup& group : x.groups()) {
    for (const Index end = j + group.columns; j < end; ++j) {
      if (statistics.cross(j, j, true).hi == 0) continue;
      if (group.layout == Layout::dense) {
        dense.push_back(j);
      } else if (group.layout == Layout::sparse && !is_indicator(statistics, j)) {
        sparse.push_back(j);
      } else if (!largest.contains(j)) {
        excused.push_back(j);
      } else if (statistics.mean(j).hi > 0) {
        levels.push_back(j);
      }
    }
  }
  const auto compact = static_cast<double>(excused.size() + sparse.size());
  if (compact * compact * (static_cast<double>(levels.size()) / 2 + compact / 6) > compact_budget) {
    // Too many to test together. A sparse column is not shifted, and can be too coarse by itself.
    excused.clear();
    std::erase_if(sparse, [&](Index column) {
      return statistics.cross(column, column, true).hi >
             coefficient_margin * statistics.error(column, true);
    });
  }
  Probe probe{excused, std::ssize(excused), {}};
  probe.columns.insert(probe.columns.end(), sparse.begin(), sparse.end());
  probe.columns.insert(probe.columns.end(), dense.begin(), dense.end());
  for (; j < statistics.columns(); ++j) probe.columns.push_back(j);
  if (levels.empty()) return probe;
  probe.eliminated = Matrix(std::ssize(probe.columns), std::ssize(probe.columns));
  subtract_square(coordinates_on(levels, statistics, probe.columns), probe.eliminated);
  return probe;
}

// Cholesky of the cross-products less `margin` times their errors on the diagonal. It succeeds
// exactly when every combination of columns stands that far above its own error.
Verdict factorise_with_margin(const Statistics& statistics, const Probe& probe, double margin,
                              const Execution& execution) {
  const auto product = [&](Index a, Index b) {
    const double sum = statistics.cross(probe.columns[a], probe.columns[b], true).hi;
    return probe.eliminated.rows() > 0 ? sum + probe.eliminated(a, b) : sum;
  };
  const auto reduced_square = [&](Index a) {
    const Index column = probe.columns[a];
    return product(a, a) + (a < probe.excused ? 1e-11 * statistics.cross(column, column, false).hi
                                              : -margin * statistics.error(column, true));
  };
  const auto fill_products = [&](Index a, Index count, double* out) {
    for (Index b = 0; b < count; ++b) out[b] = product(a, b);
  };
  const Index order = std::ssize(probe.columns) - statistics.targets();
  Matrix products(order, order);
  for (Index i = 0; i < order; ++i) {
    fill_products(i, i, products.row(i));
    products(i, i) = reduced_square(i);
  }
  const auto cholesky = DenseCholesky::factorise(std::move(products), 0, nullptr, execution);
  if (!cholesky) return Verdict::dependent_features;
  std::vector<double> row(order);
  for (Index target = order; target < std::ssize(probe.columns); ++target) {
    if (statistics.cross(probe.columns[target], probe.columns[target], true).hi == 0) continue;
    checkpoint();
    fill_products(target, order, row.data());
    cholesky->whiten(row.data());
    if (!(reduced_square(target) > dot(row.data(), row.data(), order))) return Verdict::exact_fit;
  }
  return Verdict::clear;
}

}  // namespace

bool is_precise_enough(const Statistics& statistics, const Rows& x, const Execution& execution) {
  const Probe probe = plan_probe(statistics, x);
  Verdict verdict = factorise_with_margin(statistics, probe, coefficient_margin, execution);
  if (verdict == Verdict::exact_fit)
    verdict = factorise_with_margin(statistics, probe, residual_margin, execution);
  return verdict == Verdict::clear;
}

}  // namespace pacbayes
