#include "regression/fitted_line.hpp"

#include "pacbayes/base/errors.hpp"

namespace pacbayes {

void require_rows_beyond(const Statistics& statistics, bool fit_intercept, Index parameters) {
  const Index needed = parameters + (fit_intercept ? 1 : 0);
  const double weight = statistics.weight().hi;
  if (weight > needed || (weight == needed && statistics.rows() == needed)) return;
  throw InputError("weights count rows, and this fit needs them to sum to more than " +
                   std::to_string(needed) + "; they sum to " + to_text(weight));
}

void refuse_dependent(std::vector<Index> columns) {
  throw LocatedError(
      "constant or linearly dependent, at the precision of the statistics, so least squares has "
      "no single answer. Leave a column out, or use a finite prior_variance",
      "X", LocatedError::no_row, std::move(columns));
}

std::vector<double> prior_scales(const Statistics& statistics, const PosteriorOptions& options) {
  return options.prior == Prior::isotropic && options.prior_variance != infinity
             ? std::vector<double>(statistics.features(), 1.0)
             : standardising_scales(statistics, options.fit_intercept);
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
