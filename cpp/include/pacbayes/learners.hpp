#pragma once

// How certified regressors choose their models and constants. Nothing here can make a bound false,
// so long as it is given only rows that the proof allows it to see.

#include <optional>
#include <span>
#include <vector>

#include "pacbayes/linear_models.hpp"
#include "pacbayes/statistics.hpp"

namespace pacbayes {

// The Bayesian posterior (scaled prior, variances by evidence) as the functions of a Gaussian
// predictor about `centre`. Without `spread` there is only the mean. Without rows the mean is
// `fallback`.
Matrix learn_functions(const Statistics& statistics, std::span<const double> centre,
                       double fallback, bool spread, const Execution& execution = {});

// Moves the first function a short way down the slope of its smoothed miss rate on these rows.
// Near least squares, that lowers the miss rate at first order and costs squared error at second.
Matrix tune_for_tolerance(const LinearModels& model, const Rows& x, const Rows& y, double tolerance,
                          const Execution& execution = {});

// The bet that gives the least product bound on n losses distributed like `pilot`.
double choose_bet(std::span<const double> pilot, double n, double delta);

// The beta that gives the least Catoni bound at these terms.
double choose_beta(double risk, double kl, double n, double delta);

// A Gaussian posterior in the coordinates where its prior is standard normal: independent, with
// these means and logarithms of standard deviations.
struct Whitened {
  std::vector<double> shift;
  std::vector<double> log_spread;

  // From the prior to this posterior.
  double kl() const;
  // Of kl() plus a loss, by shift and then log_spread, given the loss's gradient as a Tally has it.
  std::vector<double> gradient(std::span<const double> by_shift,
                               std::span<const double> by_log_spread) const;
  // ln(posterior density / prior density) at shift + spread * normals.
  double log_density_ratio(std::span<const double> normals) const;
  // The functions of the posterior's Gaussian predictor, from those of the prior's.
  Matrix applied_to(const Matrix& prior) const;
};

// The data-free priors: coefficients N(0, (2^a unit)^2) and an intercept N(0, (4^b unit)^2), for
// whole a and b within these limits. The unit is the tolerance, or the width of the range.
struct PriorGrid {
  static constexpr int least_a = -24, most_a = 7, least_b = -2, most_b = 5;
  static constexpr int size = (most_a - least_a + 1) * (most_b - least_b + 1);
};

struct DataFreeStart {
  Matrix prior;  // the functions of a prior on the grid, about a centre of zero
  Whitened posterior;
};

// A first guess at the least of beta * (sum of losses) + KL, from a quadratic stand-in for the
// loss. The last feature of `statistics` must be the constant 1.
DataFreeStart start_data_free(const Statistics& statistics, double unit, bool tolerance_loss,
                              double beta);

}  // namespace pacbayes
