#include "regression/fitted_line.hpp"

#include "pacbayes/base/errors.hpp"

namespace pacbayes {

std::vector<double> centre_of(const Statistics& statistics, bool fit_intercept) {
  std::vector<double> centre(statistics.features());
  for (Index j = 0; fit_intercept && j < std::ssize(centre); ++j) centre[j] = statistics.mean(j).hi;
  return centre;
}

LinePlace place_line(const Statistics& statistics, Index response, bool fit_intercept,
                     const ExtendedVector& coefficients) {
  if (!fit_intercept) return {};
  DoubleDouble intercept = statistics.mean(response), level = intercept;
  for (Index j = 0; j < statistics.features(); ++j) {
    intercept -= coefficients[j] * statistics.mean(j);
    level -= coefficients[j] * statistics.mean(j).lo;
  }
  return {level.hi, intercept.hi};
}

std::pair<LinearModel, double> fitted_line(const Statistics& statistics, Index response,
                                           bool fit_intercept, const ExtendedVector& coefficients,
                                           Matrix factor) {
  for (Index j = 0; j < coefficients.size(); ++j) {
    bool finite = std::isfinite(coefficients.hi[j]);
    for (Index k = 0; k < factor.rows(); ++k) finite = finite && std::isfinite(factor(k, j));
    if (finite) continue;
    throw NumericalError("the coefficient of column " + std::to_string(j) +
                         " does not fit in a double: rescale that column or the target");
  }
  const auto [level, intercept] = place_line(statistics, response, fit_intercept, coefficients);
  std::vector<double> mean = coefficients.hi;
  mean.push_back(level);
  return {{centre_of(statistics, fit_intercept), std::move(mean), std::move(factor)}, intercept};
}

}  // namespace pacbayes
