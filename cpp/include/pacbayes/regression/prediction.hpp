#pragma once

#include "pacbayes/linear/effects.hpp"
#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {

// Outputs are row-major, x.size() x targets. These throw InputError for a wrong column count and
// LocatedError for a value that is not finite. A row with an `unseen_level` also has the variance
// that the prior gives a level of that category.

// The predictive mean and, unless `spread` is null, its standard deviation at the fitted variances.
void predict(const Posterior& posterior, const Rows& x, double* mean, double* spread,
             const Execution& execution = {});

// Equal-tailed intervals for a new observation, integrating over the variances that were not given.
void predict_interval(const Posterior& posterior, const Rows& x, double level, double* lower,
                      double* upper, const Execution& execution = {});

// The same for each effect: outputs are effects.size() x targets.
void effect_intervals(const Posterior& posterior, const CentredEffects& effects, double level,
                      double* lower, double* upper);

}  // namespace pacbayes
