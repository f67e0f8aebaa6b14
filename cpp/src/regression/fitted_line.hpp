// What every fit of a line shares: its checks, its prior's scales, and its place among the rows.
#pragma once

#include <vector>

#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {

// Throws InputError if fractional weights leave rows that differ with nothing to count them by.
void require_rows_beyond(const Statistics& statistics, bool fit_intercept, Index parameters);

// Throws the LocatedError of least squares on these dependent columns.
[[noreturn]] void refuse_dependent(std::vector<Index> columns);

// Spectrum::scales, for any prior but Prior::ard.
std::vector<double> prior_scales(const Statistics& statistics, const PosteriorOptions& options);

// The features' means rounded to doubles, or zeros without an intercept. `Means` is Statistics or
// WideRows.
template <class Means>
std::vector<double> centre_of(const Means& statistics, bool fit_intercept) {
  std::vector<double> centre(statistics.features());
  for (Index j = 0; fit_intercept && j < std::ssize(centre); ++j) centre[j] = statistics.mean(j).hi;
  return centre;
}

struct LinePlace {
  double level = 0;      // the line's value at centre_of()
  double intercept = 0;  // its value at zero
};

// `response` is the target's column in the statistics.
template <class Means>
LinePlace place_line(const Means& statistics, Index response, bool fit_intercept,
                     const ExtendedVector& coefficients) {
  if (!fit_intercept) return {};
  DoubleDouble intercept = statistics.mean(response), level = intercept;
  for (Index j = 0; j < statistics.features(); ++j) {
    intercept -= coefficients[j] * statistics.mean(j);
    level -= coefficients[j] * statistics.mean(j).lo;
  }
  return {level.hi, intercept.hi};
}

// The same line with a factor of its covariance, and its intercept. Throws NumericalError for a
// coefficient that is not finite.
std::pair<LinearModel, double> fitted_line(const Statistics& statistics, Index response,
                                           bool fit_intercept, const ExtendedVector& coefficients,
                                           Matrix factor);

}  // namespace pacbayes
