#include "selection/scorer.hpp"

#include <algorithm>
#include <numbers>

#include "bounds/special.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes::selection {
namespace {

// Past this a column's prior variance is zero to any precision, and products could overflow.
constexpr double largest_ridge = 1e200;

}  // namespace

bool is_tuned(Prior prior, const Setting& setting) {
  if (prior == Prior::g) return false;
  return prior == Prior::ard || !setting.prior_variance || !setting.noise_variance;
}

Scorer::Scorer(const Statistics& statistics, const Regression& regression,
               const SelectionOptions& options, const Setting& setting)
    : regression_(&regression),
      setting_(setting),
      zellner_(options.prior == Prior::g),
      integrated_(!setting.noise_variance),
      total_(regression.total()),
      half_contrasts_(regression.contrasts / 2),
      per_contrast_(1 / regression.contrasts),
      ridges_(regression.features()),
      log_ridges_(regression.features()) {
  const double unit = regression.equations.unit(regression.response);
  if (setting.noise_variance) {
    noise_ = *setting.noise_variance * unit * unit;
    if (!(noise_ > 1 / largest_ridge && noise_ < largest_ridge)) {
      throw NumericalError("noise_variance " + to_text(*setting.noise_variance) +
                           " is too far from the variance of the target for doubles");
    }
    offset_ = -half_contrasts_ * log_two_pi_times(*setting.noise_variance);
  } else {
    offset_ = bounds::log_gamma(half_contrasts_) -
              half_contrasts_ * (std::log(std::numbers::pi * total_) - 2 * std::log(unit));
  }
  if (zellner_) {
    g_ = setting.prior_variance.value_or(statistics.weight().hi);
    column_penalty_ = std::log1p(g_) / 2;
    shrinkage_ = g_ / (1 + g_);
    unfitted_ = total_ / (1 + g_);
    return;
  }
  const std::vector<double> scales = options.prior == Prior::scaled
                                         ? standardising_scales(statistics, options.fit_intercept)
                                         : std::vector<double>(regression.features(), 1.0);
  const double ratio =
      Variances{setting.prior_variance.value_or(0), setting.noise_variance.value_or(0)}.ratio();
  for (Index column = 0; column < regression.features(); ++column) {
    const double relative_unit = regression.equations.unit(column) / scales[column];
    const double root = relative_unit / ratio;
    ridges_[column] = root * root < largest_ridge ? root * root : -impossible;
    log_ridges_[column] = 2 * (std::log(relative_unit) - std::log(ratio));
  }
}

double Scorer::sensitivity(double misfit) const {
  return total_ > 0 ? shrinkage_ / (2 * noise(misfit)) : 0;
}

kernels::Subtree Scorer::subtree() const {
  kernels::Subtree tree{};
  tree.zellner = zellner_;
  tree.integrated = integrated_;
  tree.column_penalty = column_penalty_;
  tree.unfitted = unfitted_;
  tree.shrinkage = shrinkage_;
  tree.total = total_;
  tree.contrasts = regression_->contrasts;
  tree.noise = noise_;
  return tree;
}

double Scorer::score(const ColumnBasis& basis, const ColumnSet& columns) const {
  double penalties = column_penalty_ * static_cast<double>(basis.size());
  if (!zellner_) {
    penalties = basis.log_determinant() / 2;
    for (const Index member : basis.members()) penalties -= log_ridges_[columns[member]] / 2;
  }
  return fit_score(basis.misfit().hi) - penalties;
}

void Scorer::describe(const ColumnBasis& basis, const ColumnSet& columns, Index size,
                      ScoredModel& model) const {
  const double misfit = basis.misfit().hi;
  const double variance = noise(misfit);
  const double unit = regression_->equations.unit(regression_->response);
  const auto rank = static_cast<double>(basis.size());

  // Twice the KL, and the posterior's mean squared residuals, over the noise variance.
  double divergence = 0;
  double residuals = 0;
  if (zellner_) {
    const double explained = variance > 0 ? (total_ - misfit) / variance : 0;
    divergence = rank * (2 * column_penalty_ - shrinkage_) + shrinkage_ * explained / (1 + g_);
    residuals = variance > 0 ? misfit / variance : regression_->contrasts;
    residuals += explained / (1 + g_) / (1 + g_) + shrinkage_ * rank;
  } else {
    DoubleDouble unpenalised = basis.misfit();
    divergence = basis.log_determinant();
    for (const Index member : basis.members()) {
      const DoubleDouble weight = basis.coefficient(member);
      const DoubleDouble charge = weight * basis.ridge(member) * weight;
      const double determined = (1.0 - basis.inverse_diagonal(member) * basis.ridge(member)).hi;
      unpenalised -= charge;
      residuals += determined;
      divergence += charge.hi / variance - determined - log_ridges_[columns[member]];
    }
    residuals += std::max(unpenalised.hi, 0.0) / variance;
  }

  model.variances = {zellner_ ? g_ : setting_.prior_variance.value_or(0),
                     setting_.noise_variance.value_or(variance / unit / unit)};
  model.terms = {offset_ + score(basis, columns),
                 (log_two_pi_times(model.variances.noise) + residuals * per_contrast_) / 2,
                 std::max(divergence, 0.0) / 2};
  model.coefficients.assign(size, 0.0);
  for (const Index member : basis.members()) {
    model.coefficients[member] =
        shrinkage_ * basis.coefficient(member).hi * regression_->coefficient_unit(columns[member]);
  }
}

}  // namespace pacbayes::selection
