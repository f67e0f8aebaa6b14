#include "statistics/precision_probe.hpp"

#include <cmath>
#include <vector>

namespace pacbayes {
namespace {

constexpr double coefficient_margin = 1e12;
constexpr double residual_margin = 1e9;

enum class Verdict { dependent_features, exact_fit, clear };

// Cholesky of the cross-products less `margin` times their errors on the diagonal. It succeeds
// exactly when every combination of columns stands that far above its own error.
Verdict factorise_with_margin(const Statistics& statistics, double margin) {
  std::vector<Index> kept;
  std::vector<double> inverse_pivots;
  std::vector<double> factor(triangle_size(statistics.features()) + statistics.features());
  for (Index column = 0; column < statistics.columns(); ++column) {
    const double square = statistics.cross(column, column, true).hi;
    if (square == 0) continue;
    checkpoint();
    const Index order = std::ssize(kept);
    double* row = factor.data() + triangle_size(order);
    for (Index k = 0; k < order; ++k) {
      const double explained = dot(row, factor.data() + triangle_size(k), k);
      row[k] = (statistics.cross(column, kept[k], true).hi - explained) * inverse_pivots[k];
    }
    const double rest = square - margin * statistics.error(column, true) - dot(row, row, order);
    const bool is_feature = column < statistics.features();
    if (!(rest > 0)) return is_feature ? Verdict::dependent_features : Verdict::exact_fit;
    if (is_feature) {
      kept.push_back(column);
      inverse_pivots.push_back(1 / std::sqrt(rest));
    }
  }
  return Verdict::clear;
}

}  // namespace

bool is_precise_enough(const Statistics& statistics) {
  Verdict verdict = factorise_with_margin(statistics, coefficient_margin);
  if (verdict == Verdict::exact_fit) verdict = factorise_with_margin(statistics, residual_margin);
  return verdict == Verdict::clear;
}

}  // namespace pacbayes
