// From coefficients to the line through the means of the rows.
#pragma once

#include <vector>

#include "pacbayes/linear/linear_model.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

// The features' means rounded to doubles, or zeros without an intercept.
std::vector<double> centre_of(const Statistics& statistics, bool fit_intercept);

struct LinePlace {
  double level = 0;      // the line's value at centre_of()
  double intercept = 0;  // its value at zero
};

// `response` is the target's column in the statistics.
LinePlace place_line(const Statistics& statistics, Index response, bool fit_intercept,
                     const ExtendedVector& coefficients);

// The same line with a factor of its covariance, and its intercept. Throws NumericalError for a
// coefficient that is not finite.
std::pair<LinearModel, double> fitted_line(const Statistics& statistics, Index response,
                                           bool fit_intercept, const ExtendedVector& coefficients,
                                           Matrix factor);

}  // namespace pacbayes
