// Risk bounds for losses without a range. The conventions are those of bounds.hpp.
#pragma once

#include <span>

namespace pacbayes::bounds {

// Needs psi >= ln E_prior E_rows exp(lambda (expected loss - mean loss)).
double alquier(double risk, double kl, double delta, double lambda, double psi);

// The assumption that, for every predictor that the prior supports and 0 < t < 1 / scale,
//   ln E exp(t (expected loss - loss)) <= t^2 variance / (2 (1 - scale t)).
// It is not enough that this holds on average over the prior. Scale 0 is the sub-Gaussian case.
struct SubGamma {
  double variance = 0.0;
  double scale = 0.0;
};

// Infinite when lambda >= n / scale.
double sub_gamma(double risk, double kl, double n, double delta, SubGamma tail, double lambda);

// The least of these over lambda = 1, 2, 4, ... up to the first that reaches n, each at an equal
// share of delta. It converges to the expected loss.
double sub_gamma_grid(double risk, double kl, double n, double delta, SubGamma tail);

// For the Bayes posterior and the negative log likelihood: lambda = n.
double sub_gamma_evidence(double log_evidence, double n, double delta, SubGamma tail);

// For the most probable of several models, and for their posterior mixture. `prior` holds the
// models' prior probabilities, or nothing if they are equal.
double model_selection(std::span<const double> log_evidences, std::span<const double> prior,
                       double n, double delta, SubGamma tail);
double model_averaging(std::span<const double> log_evidences, std::span<const double> prior,
                       double n, double delta, SubGamma tail);

// For a loss that is at least some constant a, with moment >= E_posterior E (loss - a)^2.
double second_moment(double risk, double kl, double n, double delta, double moment);

}  // namespace pacbayes::bounds
