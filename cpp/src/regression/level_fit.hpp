// The Gaussian posterior when a category has too many levels for a spectrum. Each ratio of the
// variances costs one elimination of the levels, so the evidence is climbed and not scanned.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "pacbayes/regression/posterior.hpp"
#include "regression/level_system.hpp"
#include "regression/variance_mixture.hpp"

namespace pacbayes {

// One Gaussian posterior: its covariance is noise * P^-1 at `ratio`.
struct LevelComponent {
  double ratio;
  double noise;
};

struct LevelFit {
  std::shared_ptr<const LevelSystem> system;
  std::vector<double> products;  // X'y
  LevelComponent fitted;
  double squared_residuals;
  Execution execution;
  // As integrate_variances gives it, but with `ratios` in place of the matrices.
  Lazy<VarianceMixture> mixture;

  // Throws NumericalError if P is singular to within rounding.
  LevelFactor factor(double ratio) const;
};

// Component k of an eliminated fit's mixture.
struct LevelPosterior {
  LevelPosterior(const TargetFit& fit, const VarianceMixture& mixture, Index k)
      : factor(fit.levels->factor(mixture.ratios[k])),
        noise(mixture.size() == 1 ? fit.levels->fitted.noise : mixture.noise_variances[k]),
        change(factor.solve(fit.levels->products)) {
    add_multiple(-1, fit.coefficients.data(), change.data(), std::ssize(change));
    change.push_back(0);
  }

  LevelFactor factor;
  double noise;
  std::vector<double> change;  // from the fitted coefficients, and then a 0 for the level
};

// Every target's fit but for its intercept, and its coefficients in double-double, under the
// isotropic or the scaled prior. Throws as Posterior does.
std::vector<std::pair<TargetFit, ExtendedVector>> fit_levels(const Statistics& statistics,
                                                             const PosteriorOptions& options,
                                                             const Execution& execution);

}  // namespace pacbayes
