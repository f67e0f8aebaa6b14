#include "statistics/precision_probe.hpp"

#include <vector>

#include "pacbayes/algebra/dense_cholesky.hpp"

namespace pacbayes {
namespace {

constexpr double coefficient_margin = 1e12;
constexpr double residual_margin = 1e9;

enum class Verdict { dependent_features, exact_fit, clear };

// Cholesky of the cross-products less `margin` times their errors on the diagonal. It succeeds
// exactly when every combination of columns stands that far above its own error.
Verdict factorise_with_margin(const Statistics& statistics, double margin) {
  std::vector<Index> varying;
  for (Index column = 0; column < statistics.features(); ++column) {
    if (statistics.cross(column, column, true).hi != 0) varying.push_back(column);
  }
  const auto reduced_square = [&](Index column) {
    return statistics.cross(column, column, true).hi - margin * statistics.error(column, true);
  };
  const auto fill_products = [&](Index column, Index count, double* out) {
    for (Index k = 0; k < count; ++k) out[k] = statistics.cross(column, varying[k], true).hi;
  };
  const Index order = std::ssize(varying);
  Matrix products(order, order);
  for (Index i = 0; i < order; ++i) {
    fill_products(varying[i], i, products.row(i));
    products(i, i) = reduced_square(varying[i]);
  }
  const auto cholesky = DenseCholesky::factorise(std::move(products), 0);
  if (!cholesky) return Verdict::dependent_features;
  std::vector<double> row(order);
  for (Index target = statistics.features(); target < statistics.columns(); ++target) {
    if (statistics.cross(target, target, true).hi == 0) continue;
    checkpoint();
    fill_products(target, order, row.data());
    cholesky->whiten(row.data());
    if (!(reduced_square(target) > dot(row.data(), row.data(), order))) return Verdict::exact_fit;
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
