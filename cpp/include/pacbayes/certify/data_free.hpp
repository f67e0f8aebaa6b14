// Priors that no row has chosen, and first guesses at their posteriors. The counted rows choose the
// guesses, and the axes that a prior is written in, which leave it the same distribution.
#pragma once

#include <vector>

#include "pacbayes/certify/bound_minimiser.hpp"

namespace pacbayes {

struct DataFreeStart {
  LinearModel prior;
  std::vector<Whitened> guesses;
};

// The priors of regression: coefficients N(0, (2^a unit)^2) and an intercept N(0, (4^b unit)^2),
// for whole a and b within these limits. The unit is the tolerance, or the width of the range.
struct PriorGrid {
  static constexpr int least_a = -24, most_a = 7, least_b = -2, most_b = 5;
  static constexpr int size = (most_a - least_a + 1) * (most_b - least_b + 1);
};

// Chooses a prior on the grid, by a quadratic stand-in for beta * (sum of these rows' losses) + KL.
DataFreeStart start_regression(const Rows& x, const Rows& y, double unit, bool tolerance_loss,
                               double beta, const Execution& execution = {});

// The prior N(0, I) on the coefficients and the intercept, with guesses in the direction of `fit`.
DataFreeStart start_classification(const LinearModel& fit, const Rows& x, const Rows& labels,
                                   const Execution& execution = {});

}  // namespace pacbayes
