#pragma once

#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {

// Outputs are row-major, x.size() x targets. These throw InputError for a wrong column count and
// LocatedError for a value that is not finite.

// The predictive mean and, unless `spread` is null, its standard deviation at the fitted variances.
void predict(const Posterior& posterior, const Rows& x, double* mean, double* spread,
             const Execution& execution = {});

// Equal-tailed intervals for a new observation, integrating over the variances that were not given.
void predict_interval(const Posterior& posterior, const Rows& x, double level, double* lower,
                      double* upper, const Execution& execution = {});

// The same for linear combinations, each a row of multipliers of (coefficients, intercept): outputs
// are combinations.rows() x targets.
void combination_intervals(const Posterior& posterior, Matrix combinations, double level,
                           double* lower, double* upper);

// The same for each coefficient and then the intercept: outputs are (features + 1) x targets.
void coefficient_intervals(const Posterior& posterior, double level, double* lower, double* upper);

}  // namespace pacbayes
