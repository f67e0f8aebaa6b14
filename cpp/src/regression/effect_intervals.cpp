#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/regression/estimates.hpp"
#include "pacbayes/regression/prediction.hpp"
#include "regression/level_fit.hpp"
#include "regression/mixture_intervals.hpp"

namespace pacbayes {
namespace {

// The effects of a change in the coefficients that leaves the level as it is.
template <class Functions>
std::vector<double> effects_of_change(const Posterior& posterior, const Functions& effects,
                                      const double* change) {
  std::vector<double> weights(change, change + effects.features()), result(effects.size());
  weights.push_back(-dot(change, posterior.centre().data(), effects.features()));
  effects.apply(weights.data(), result.data());
  return result;
}

// The effects of a unit change in the level alone.
template <class Functions>
std::vector<double> effects_of_level(const Functions& effects) {
  std::vector<double> weights(effects.features() + 1), result(effects.size());
  weights.back() = 1;
  effects.apply(weights.data(), result.data());
  return result;
}

// Like level_effects, it fills a row of each matrix for each component.
template <class Functions>
void spectral_effects(const Posterior& posterior, const TargetFit& fit,
                      const VarianceMixture& mixture, const Functions& effects, Matrix& shifts,
                      Matrix& variances) {
  std::vector<double> of_level = effects_of_level(effects);
  for (double& value : of_level) value *= value;
  for (Index k = 0; k < mixture.size(); ++k) {
    add_multiple(mixture.level_variances[k], of_level.data(), variances.row(k), effects.size());
  }
  const Matrix& basis = fit.spectrum->basis();
  for (Index i = 0; i < basis.rows(); ++i) {
    checkpoint();
    std::vector<double> along = effects_of_change(posterior, effects, basis.row(i));
    for (Index k = 0; k < mixture.size(); ++k) {
      add_multiple(mixture.mean_changes(k, i), along.data(), shifts.row(k), effects.size());
    }
    for (double& value : along) value *= value;
    for (Index k = 0; k < mixture.size(); ++k) {
      add_multiple(mixture.variances(k, i), along.data(), variances.row(k), effects.size());
    }
  }
}

// A level's effect is (e - p) . w, for its axis e and its category's shares p. So the diagonal of
// P^-1, and one solve for each category, give every variance.
void level_effects(const Posterior& posterior, const TargetFit& fit, const VarianceMixture& mixture,
                   const CentredEffects& effects, Matrix& shifts, Matrix& variances) {
  const Index features = effects.features(), lines = effects.size() - 1;
  for (Index k = 0; k < mixture.size(); ++k) {
    const LevelPosterior component(fit, mixture, k);
    std::ranges::copy(effects_of_change(posterior, effects, component.change.data()),
                      shifts.row(k));
    double* out = variances.row(k);
    const std::vector<double> diagonal = component.factor.diagonal();
    for (Index i = 0; i < lines; ++i) {
      if (effects.lines()[i].feature >= 0) out[i] = diagonal[effects.lines()[i].feature];
    }
    std::vector<double> intercept = posterior.centre();
    for (Index number = 0; number < effects.categories(); ++number) {
      const std::vector<double> shares = effects.shares(number),
                                solved = component.factor.solve(shares);
      const double common = dot(shares.data(), solved.data(), features);
      for (Index i = 0; i < lines; ++i) {
        const auto [feature, category] = effects.lines()[i];
        if (category == number) out[i] += common - (feature >= 0 ? 2 * solved[feature] : 0);
      }
      add_multiple(-1, shares.data(), intercept.data(), features);
    }
    out[lines] = dot(intercept.data(), component.factor.solve(intercept).data(), features);
    for (Index i = 0; i <= lines; ++i) out[i] = component.noise * std::max(out[i], 0.0);
    if (posterior.options().fit_intercept) out[lines] += component.noise / posterior.weight();
  }
}

// Any other function costs a solve in each component.
void level_effects(const Posterior& posterior, const TargetFit& fit, const VarianceMixture& mixture,
                   const Contrasts& contrasts, Matrix& shifts, Matrix& variances) {
  const Index features = contrasts.features();
  for (Index k = 0; k < mixture.size(); ++k) {
    const LevelPosterior component(fit, mixture, k);
    std::ranges::copy(effects_of_change(posterior, contrasts, component.change.data()),
                      shifts.row(k));
    for (Index i = 0; i < contrasts.size(); ++i) {
      checkpoint();
      const double *row = contrasts.multipliers.row(i), of_level = row[features];
      std::vector<double> slopes(row, row + features);
      add_multiple(-of_level, posterior.centre().data(), slopes.data(), features);
      double share = dot(slopes.data(), component.factor.solve(slopes).data(), features);
      if (posterior.options().fit_intercept) share += of_level * of_level / posterior.weight();
      variances(k, i) = component.noise * std::max(share, 0.0);
    }
  }
}

void require_estimable(Index given_features, Index features, double level) {
  require(level > 0 && level < 1, "level", "between 0 and 1", level);
  require(given_features == features, "the number of multipliers", "that of features",
          given_features);
}

// Row k of each matrix is component k's, with a column for each of `values`.
Estimates mixture_estimates(const VarianceMixture& mixture, const std::vector<double>& values,
                            const Matrix& shifts, const Matrix& variances, double level) {
  Estimates result{values, values, values, values};
  for (Index i = 0; i < std::ssize(values); ++i) {
    double mean = 0, square = 0;
    for (Index k = 0; k < mixture.size(); ++k) mean += mixture.weights[k] * shifts(k, i);
    for (Index k = 0; k < mixture.size(); ++k) {
      square += mixture.weights[k] * (variances(k, i) + std::pow(shifts(k, i) - mean, 2));
    }
    result.standard_errors[i] = mixture.degrees > 0 ? std::sqrt(square) : infinity;
  }
  const auto component = [&](Index i, Index k) { return std::pair(shifts(k, i), variances(k, i)); };
  MixtureIntervals(mixture, level)
      .solve(std::ssize(values), component, result.lower.data(), result.upper.data(), 1);
  return result;
}

}  // namespace

template <class Functions>
Estimates estimate(const Posterior& posterior, Index target, const Functions& functions,
                   double level) {
  require_estimable(functions.features(), posterior.features(), level);
  const TargetFit& fit = posterior.target(target);
  const VarianceMixture mixture =
      fit.levels ? fit.levels->mixture() : integrate_variances(posterior, target);
  Matrix shifts(mixture.size(), functions.size()), variances = shifts;
  if (fit.levels) {
    level_effects(posterior, fit, mixture, functions, shifts, variances);
  } else {
    spectral_effects(posterior, fit, mixture, functions, shifts, variances);
  }
  std::vector<double> values = effects_of_change(posterior, functions, fit.coefficients.data());
  add_multiple(posterior.level(target), effects_of_level(functions).data(), values.data(),
               functions.size());
  return mixture_estimates(mixture, values, shifts, variances, level);
}

template <class Functions>
Estimates estimate(const LinearModel& model, double degrees, const Functions& functions,
                   double level) {
  require_estimable(functions.features(), model.features(), level);
  const LinearModel plain = model.about(std::vector<double>(model.features()));
  std::vector<double> values(functions.size());
  Matrix variances(1, functions.size());
  for (Index k = 0; k < plain.rank(); ++k) {
    checkpoint();
    functions.apply(plain.factor().row(k), values.data());
    for (Index i = 0; i < functions.size(); ++i) variances(0, i) += values[i] * values[i];
  }
  functions.apply(plain.mean().data(), values.data());
  VarianceMixture one;
  one.degrees = degrees;
  one.weights = {1};
  return mixture_estimates(one, values, Matrix(1, functions.size()), variances, level);
}

template Estimates estimate(const Posterior&, Index, const CentredEffects&, double);
template Estimates estimate(const Posterior&, Index, const Contrasts&, double);
template Estimates estimate(const LinearModel&, double, const CentredEffects&, double);
template Estimates estimate(const LinearModel&, double, const Contrasts&, double);

void effect_intervals(const Posterior& posterior, const CentredEffects& effects, double level,
                      double* lower, double* upper) {
  const Index targets = posterior.targets();
  for (Index t = 0; t < targets; ++t) {
    const Estimates found = estimate(posterior, t, effects, level);
    for (Index i = 0; i < effects.size(); ++i) {
      lower[i * targets + t] = found.lower[i];
      upper[i * targets + t] = found.upper[i];
    }
  }
}

}  // namespace pacbayes
