#include <algorithm>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/regression/prediction.hpp"
#include "regression/level_fit.hpp"
#include "regression/mixture_intervals.hpp"

namespace pacbayes {
namespace {

// The effects of a change in the coefficients that leaves the level as it is.
std::vector<double> effects_of_change(const Posterior& posterior, const CentredEffects& effects,
                                      const double* change) {
  std::vector<double> weights(change, change + effects.features()), result(effects.size());
  weights.push_back(-dot(change, posterior.centre().data(), effects.features()));
  effects.apply(weights.data(), result.data());
  return result;
}

// Like level_effects, it fills a row of each matrix for each component.
void spectral_effects(const Posterior& posterior, const TargetFit& fit,
                      const VarianceMixture& mixture, const CentredEffects& effects, Matrix& shifts,
                      Matrix& variances) {
  for (Index k = 0; k < mixture.size(); ++k)
    variances(k, effects.size() - 1) = mixture.level_variances[k];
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

}  // namespace

void effect_intervals(const Posterior& posterior, const CentredEffects& effects, double level,
                      double* lower, double* upper) {
  require(level > 0 && level < 1, "level", "between 0 and 1", level);
  require(effects.features() == posterior.features(), "the number of means", "that of features",
          effects.features());
  const Index targets = posterior.targets(), last = effects.size() - 1;
  for (Index t = 0; t < targets; ++t) {
    const TargetFit& fit = posterior.target(t);
    const VarianceMixture mixture =
        fit.levels ? fit.levels->mixture() : integrate_variances(posterior, t);
    Matrix shifts(mixture.size(), effects.size()), variances = shifts;
    (fit.levels ? level_effects : spectral_effects)(posterior, fit, mixture, effects, shifts,
                                                    variances);
    std::vector<double> means = effects_of_change(posterior, effects, fit.coefficients.data());
    means[last] += posterior.level(t);
    for (Index i = 0; i <= last; ++i) lower[i * targets + t] = means[i];
    const auto component = [&](Index i, Index k) {
      return std::pair(shifts(k, i), variances(k, i));
    };
    MixtureIntervals(mixture, level)
        .solve(effects.size(), component, lower + t, upper + t, targets);
  }
}

}  // namespace pacbayes
