// Argument checks for the Gaussian linear model.
#pragma once

#include "bounds/checks.hpp"
#include "pacbayes/bounds/gaussian.hpp"

namespace pacbayes::bounds {

inline void check_loss(QuadraticLoss loss) {
  check_finite("the loss's offset", loss.offset);
  check_positive("the loss's weight", loss.weight);
}

inline void check_risk(double risk, QuadraticLoss loss) {
  require(risk >= loss.offset - 1e-12 * std::abs(loss.offset), "risk",
          "at least the loss of an exact prediction", risk);
}

inline void check_model(const DataModel& model) {
  check_positive("input_variance", model.input_variance);
  check_size("noise_variance", model.noise_variance);
  check_loss(model.loss);
}

inline void check_prior(const IsotropicPrior& prior) {
  check_count("dimension", prior.dimension);
  check_size("prior_variance", prior.variance);
  check_size("coef_norm", prior.coef_norm);
}

}  // namespace pacbayes::bounds
