// Linear functions of (coefficients, intercept), with equal-tailed intervals.
#pragma once

#include "pacbayes/linear/effects.hpp"
#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {

// Any such functions, with CentredEffects' interface: a row of `multipliers` for each.
struct Contrasts {
  Matrix multipliers;

  Index size() const { return multipliers.rows(); }
  Index features() const { return multipliers.columns() - 1; }
  void apply(const double* weights, double* values) const {
    for (Index i = 0; i < size(); ++i) values[i] = dot(multipliers.row(i), weights, features() + 1);
  }
};

// Each has an entry for each function.
struct Estimates {
  std::vector<double> values;
  std::vector<double> standard_errors;
  std::vector<double> lower;
  std::vector<double> upper;
};

// `Functions` is CentredEffects or Contrasts. These throw InputError for a bad level or width.

// Under the mixture of Student's t that integrates over the variances that were not given. A
// standard error is the mixture's deviation, with each t's scale in place of its own deviation.
template <class Functions>
Estimates estimate(const Posterior& posterior, Index target, const Functions& functions,
                   double level);

// Under one t, whose scale matrix is the model's covariance. `degrees` may be infinite.
template <class Functions>
Estimates estimate(const LinearModel& model, double degrees, const Functions& functions,
                   double level);

}  // namespace pacbayes
