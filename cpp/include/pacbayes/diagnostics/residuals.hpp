#pragma once

// What residuals say of a model. docs/diagnostics.md states each test.

#include "pacbayes/diagnostics/scores.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes::diagnostics {

// Of target `target` about a line, over the rows of the statistics. If `centred`, the line passes
// through their means, and otherwise through zero.
double mean_squared_error(const Statistics& statistics, Index target, Values coefficients,
                          bool centred);

// A row of a Gaussian fit, with the posterior variance of the regression function there.
struct Residual {
  double value, variance;

  // The same under the fit without that row, at the same prior and noise. `pull` is its weight
  // over the noise variance. Both are NaN if the other rows say nothing of it.
  Residual left_out(double pull) const;
  double log_loss(double noise_variance) const;
};

struct Pattern {
  double size = 0;
  double chance = 1;  // roughly, of so clear a pattern in residuals that have none
};

// Whether residuals grow with x. The size is their root mean square in the top third of x over that
// in the bottom third.
Pattern growing_spread(Values x, Values residuals);

// Whether the residuals' mean bends along x. The size is the share of their variance, about their
// line, that bins of x explain. Rows whose x is not finite are left out.
Pattern curve(Values x, Values residuals);

}  // namespace pacbayes::diagnostics
