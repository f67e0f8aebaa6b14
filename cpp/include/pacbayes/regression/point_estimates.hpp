#pragma once

#include <span>
#include <vector>

#include "pacbayes/linear/linear_model.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

struct PointEstimate {
  LinearModel model{{}, {0.0}};  // with no spread
  double intercept = 0;
  double mean_squared_error = 0;  // on the rows of the statistics
  double digits = 0;              // a rough count of correct digits in the coefficients
};

struct PenaltyOptions {
  bool fit_intercept = true;
  // Whether the prior is on the coefficients of columns divided by their standard deviation.
  bool scale_columns = false;
};

enum class PointPrior { flat, gaussian, laplace };

// The posterior mode of each target, under Gaussian noise and independent priors of one variance.
// A Laplace prior of scale b has variance 2 b^2. An infinite prior variance is the flat prior,
// whose mode is the maximum likelihood; on dependent columns that throws LocatedError.
std::vector<PointEstimate> posterior_modes(const Statistics& statistics, PointPrior prior,
                                           double prior_variance, double noise_variance,
                                           const PenaltyOptions& options,
                                           const Execution& execution = {});

// The minimisers of |y - Xw|^2 / (2n) + alpha |w|_1, for decreasing alphas of at least 0. It
// follows the piecewise linear path exactly. Where copies of a column tie, the first is used.
std::vector<PointEstimate> lasso_path(const Statistics& statistics, Index target,
                                      std::span<const double> alphas,
                                      const PenaltyOptions& options);

// `count` alphas that fall geometrically from the least at which all coefficients are zero to
// `last_fraction` of it.
std::vector<double> lasso_alphas(const Statistics& statistics, Index target, Index count,
                                 double last_fraction, const PenaltyOptions& options);

}  // namespace pacbayes
