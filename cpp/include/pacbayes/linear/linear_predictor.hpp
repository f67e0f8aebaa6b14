#pragma once

#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// A Gaussian belief about level + w . (x - centre), plus noise.
struct LinearPredictor {
  std::vector<double> centre;
  double level = 0;
  std::vector<double> coefficients;
  Matrix factor;             // F, with the coefficients' covariance F'F; any number of rows
  double base_variance = 0;  // of a new observation at the centre
};

// Writes x.size() means and, unless `spread` is null, standard deviations. Throws InputError for
// shapes that disagree and LocatedError for a value that is not finite.
void predict(const LinearPredictor& predictor, const Rows& x, double* mean, double* spread,
             const Execution& execution = {});

}  // namespace pacbayes
