// Bounds for the Gaussian linear model: x ~ N(0, input_variance I), y = w*.x + N(0,
// noise_variance). The conventions are those of bounds.hpp. Matrices are dense, d x d and
// symmetric.
#pragma once

#include <optional>
#include <span>

#include "pacbayes/bounds/unbounded.hpp"

namespace pacbayes::bounds {

struct Gaussian {
  std::span<const double> mean;
  std::span<const double> covariance;
};

// KL(q || p). Both covariances must be positive definite.
double gaussian_kl(Gaussian q, Gaussian p);

// loss = offset + weight * (y - w.x)^2.
struct QuadraticLoss {
  double offset = 0.0;
  double weight = 1.0;
};

// The Gaussian negative log likelihood of that variance; without one, the squared error.
QuadraticLoss quadratic_loss(std::optional<double> likelihood_variance);

struct DataModel {
  double input_variance;
  double noise_variance;
  QuadraticLoss loss;
};

// The prior N(0, variance I), and how far w* lies from its centre.
struct IsotropicPrior {
  double dimension;
  double variance;
  double coef_norm;
};

// The constants of the paper's later version. They describe the loss on average over the prior, so
// they do not meet the assumption of SubGamma: what they give is an illustration.
SubGamma squared_loss_constants(const DataModel& model, const IsotropicPrior& prior);

// The exact psi of `alquier`. Whatever n is, it is infinite once
// lambda > 1 / (2 weight input_variance prior variance).
double gaussian_psi(double lambda, double n, const DataModel& model, const IsotropicPrior& prior);

// The posterior's expected loss, given w*.
double gaussian_risk(const DataModel& model, Gaussian posterior, std::span<const double> true_coef);

// A bound that converges, for any prior and a Gaussian posterior: given w*, or only |w*| <=
// max_norm. In the second, the model's two variances may be upper bounds.
double gaussian_linear(double risk, double kl, double n, double delta, const DataModel& model,
                       Gaussian posterior, std::span<const double> true_coef);
double gaussian_linear(double risk, double kl, double n, double delta, const DataModel& model,
                       Gaussian posterior, double max_norm);

// What the second form needs of the posterior N(mean, S).
struct PosteriorSpread {
  double squared_error;    // any upper bound on the expected squared error
  double trace_of_square;  // tr(S^2)
  double spectral_norm;    // the largest eigenvalue of S
};

// Feeds each bound back as a better `squared_error`. All of them hold on one event.
double self_bounding(double risk, double kl, double n, double delta, double input_variance,
                     QuadraticLoss loss, PosteriorSpread spread);

}  // namespace pacbayes::bounds
