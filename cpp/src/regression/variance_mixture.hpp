#pragma once

#include <vector>

#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {

// One target's posterior with the variances that were not given integrated out: a mixture, over
// the ratio of the variances, of Student t distributions. Coordinates are those of the spectrum.
struct VarianceMixture {
  double degrees = 0;  // infinite for Gaussian components; 0 if the rows say nothing of the noise
  std::vector<double> weights;
  std::vector<double> noise_variances;
  std::vector<double> level_variances;
  Matrix mean_changes;  // components x coordinates: the mean, less the fitted one
  Matrix variances;     // components x coordinates
};

// The hyperprior is 1 / noise_variance, times a standard half-Cauchy density for
// sqrt(column_variance * prior_variance / noise_variance).
VarianceMixture integrate_variances(const Posterior& posterior, Index target);

}  // namespace pacbayes
