#include "pacbayes/linear/sandwich.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

// A leverage this near 1 is 1, but for rounding.
constexpr double least_leverage_gap = 1e-8;

struct RowFit {
  double residual;
  double slope;  // of minus the loss, in the row's value
  double curvature;
  double loss;
};

RowFit gaussian_row(double value, double y, double noise_variance) {
  const double residual = y - value;
  return {residual, residual / noise_variance, 1 / noise_variance, residual * residual};
}

RowFit logistic_row(double value, double y) {
  const double margin = y > 0 ? value : -value, odds = std::exp(-std::abs(value));
  const double residual = (y > 0 ? 1 : -1) * (margin > 0 ? odds : 1) / (1 + odds);
  return {residual, residual, odds / (1 + odds) / (1 + odds),
          std::max(-margin, 0.0) + std::log1p(odds)};
}

std::vector<double> only_column(const Rows& column) {
  std::vector<double> values(column.size());
  expand_rows(column, values.data());
  return values;
}

Matrix uncentred_products(const Statistics& sums, Index size) {
  Matrix result(size, size);
  for (Index i = 0; i < size && sums.weight().hi > 0; ++i) {
    for (Index j = 0; j <= i; ++j) result(i, j) = result(j, i) = sums.cross(i, j, false).hi;
  }
  return result;
}

}  // namespace

SandwichSums::SandwichSums(LinearModel posterior, std::optional<double> noise_variance,
                           int leverage_power)
    : posterior_(std::move(posterior)),
      noise_variance_(noise_variance),
      leverage_power_(leverage_power) {
  require(posterior_.rank() > 0, "the posterior's rank", "positive", 0);
  require(noise_variance.value_or(1) > 0, "noise_variance", "positive", noise_variance.value_or(1));
  totals_.coordinates.resize(posterior_.rank());
}

void SandwichSums::add(const Rows& x, const Rows& y, const Rows* weights,
                       std::span<const Index> clusters, const Execution& execution) {
  const Index size = x.size(), rank = posterior_.rank();
  require_one_per_row(y, x, "y");
  if (weights != nullptr) require_one_per_row(*weights, x, "sample_weight");
  require(clusters.empty() || std::ssize(clusters) == size, "the number of clusters' labels",
          "that of rows", static_cast<double>(clusters.size()));
  const std::vector<double> targets = only_column(y);
  const auto copies = weights != nullptr ? only_column(*weights) : std::vector<double>(size, 1.0);

  Matrix z(size, rank);
  std::vector<RowFit> fits(size);
  std::vector<double> curvatures(size), squares(size), gaps(size);
  for_each_block(posterior_, x, execution, [&](ModelBlock& block, Index begin) {
    for (Index i = 0, row = begin; i < block.size(); ++i, ++row) {
      for (Index k = 0; k < rank; ++k) z(row, k) = block.whitened().column(k)[i];
      const RowFit fit = fits[row] =
          noise_variance_ ? gaussian_row(block.means()[i], targets[row], *noise_variance_)
                          : logistic_row(block.means()[i], targets[row]);
      // The leverage is that of one copy, or of the whole row if it is less than one.
      gaps[row] = 1 - std::min(copies[row], 1.0) * fit.curvature * block.variances()[i];
      // A bad weight stays as it is, for Statistics to name.
      curvatures[row] = copies[row] * (copies[row] < 0 ? 1 : fit.curvature);
      squares[row] = copies[row] * fit.slope * fit.slope;
      for (int k = 0; k < leverage_power_ && gaps[row] > least_leverage_gap; ++k) {
        squares[row] /= gaps[row];
      }
    }
  });

  const auto gather = [&](Statistics& sums, const std::vector<double>& per_row) {
    const Rows row_weights = Rows::row_major(per_row.data(), size, 1);
    sums.update(Rows::row_major(z.data(), size, rank), y, &row_weights, Precision::fast, execution);
  };
  gather(information_, curvatures);  // which checks y and the weights
  if (clusters.empty()) gather(meat_, squares);
  for (Index row = 0; row < size; ++row) {
    const double weight = copies[row];
    if (weight == 0) continue;
    totals_.weight += weight;
    totals_.residuals += weight * fits[row].residual;
    totals_.loss += weight * fits[row].loss;
    totals_.exact_rows += gaps[row] > least_leverage_gap ? 0 : 1;
    add_multiple(weight, z.row(row), totals_.coordinates.data(), rank);
    if (!clusters.empty()) {
      add_multiple(weight * fits[row].slope, z.row(row), cluster_score(clusters[row]), rank);
    }
  }
}

double* SandwichSums::cluster_score(Index label) {
  const auto [place, is_new] = places_.try_emplace(label, std::ssize(scores_));
  if (is_new) scores_.resize(scores_.size() + posterior_.rank());
  return scores_.data() + place->second;
}

Matrix SandwichSums::meat() const {
  if (clusters() == 0) return uncentred_products(meat_, posterior_.rank());
  const Rows scores = Rows::row_major(scores_.data(), clusters(), posterior_.rank());
  Statistics sums;
  sums.update(scores, scores.column(0), nullptr, Precision::fast);
  return uncentred_products(sums, posterior_.rank());
}

Matrix SandwichSums::information() const {
  return uncentred_products(information_, posterior_.rank());
}

}  // namespace pacbayes
