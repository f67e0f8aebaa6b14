#pragma once

#include <vector>

#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {

// One target's posterior with the variances that were not given integrated out: a mixture, over
// the ratio of the variances, of Student t distributions. Coordinates are those of the spectrum.
struct VarianceMixture {
  double degrees = 0;  // infinite for Gaussian components; 0 if the rows say nothing of the noise
  std::vector<double> weights;
  std::vector<double> ratios;
  std::vector<double> prior_variances;
  std::vector<double> noise_variances;
  std::vector<double> level_variances;
  Matrix mean_changes;  // components x coordinates: the mean, less the fitted one
  Matrix variances;     // components x coordinates

  Index size() const { return std::ssize(weights); }
  void add(double weight, double ratio, Variances component);
};

struct RatioNode {
  double ratio;
  double weight;
};

// Nodes whose log density is this far below the peak's are left out.
constexpr double negligible_log_density = -21;

// The hyperprior is 1 / noise_variance, times a standard half-Cauchy density for
// sqrt(column_variance) * ratio. This is the log of the latter as a density of ln(ratio).
double log_hyperprior(double column_variance, double ratio);

// Components whose ratios are below `limit` differ only to first order in ratio^2, so one at their
// mean stands for them all. The nodes are in increasing order.
void pool_small_ratios(std::vector<RatioNode>& nodes, double limit);

// The degrees of freedom of the fitted posterior, if the options leave no ratio to integrate over.
std::optional<double> settled_degrees(const PosteriorOptions& options, double contrasts,
                                      double rank);

// For a target that has a spectrum.
VarianceMixture integrate_variances(const Posterior& posterior, Index target);

}  // namespace pacbayes
