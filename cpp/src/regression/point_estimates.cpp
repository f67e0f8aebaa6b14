#include "pacbayes/regression/point_estimates.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "bounds/checks.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/regression/posterior.hpp"
#include "regression/column_basis.hpp"
#include "regression/fitted_line.hpp"
#include "regression/level_fit.hpp"

namespace pacbayes {
namespace {

// A column enters or leaves the lasso only for an effect that double-double's rounding cannot
// explain.
constexpr double least_effect = 1e-27;
constexpr double tie = 1e-14;

// Each column's factor in the penalty, in the scaled units.
std::vector<double> penalty_factors(const Statistics& statistics, const Regression& regression,
                                    bool scale_columns) {
  std::vector<double> factors(regression.features());
  for (Index j = 0; j < regression.features(); ++j) {
    factors[j] = scale_columns ? std::sqrt((regression.equations(j, j) / statistics.weight()).hi)
                               : regression.equations.unit(j);
  }
  return factors;
}

// The lasso path in the scaled units, for |y - Xw|^2 / 2 + penalty * sum of factors[j] |w_j|.
// Between events the members' coefficients are least squares' less penalty * slopes, and the other
// columns' products with the residuals are least squares' plus penalty * slopes.
class Homotopy {
 public:
  Homotopy(const Regression& regression, std::vector<double> factors)
      : regression_(regression),
        factors_(std::move(factors)),
        basis_(regression),
        signs_(regression.features()),
        slopes_(2 * regression.features() + 1) {}

  void descend_to(double penalty) {
    Index events_here = 0;
    for (Event event = next_event(); event.penalty > penalty * (1 + tie); event = next_event()) {
      events_here = event.penalty < penalty_ ? 0 : events_here + 1;
      if (events_here > 100 * (regression_.features() + 1)) {
        throw NumericalError("the lasso path cycles among tied columns: drop repeated columns");
      }
      penalty_ = event.penalty;
      apply(event.column);
    }
  }

  DoubleDouble coefficient(Index column, double penalty) const {
    if (!basis_.contains(column)) return {};
    const DoubleDouble value =
        basis_.coefficient(column) - slopes_[basis_.weight_entry(column)] * penalty;
    const double rounding = 4 * tie * std::abs(basis_.coefficient(column).hi);
    return value.hi * signs_[column] > rounding ? value : DoubleDouble{};
  }

  double squared_residuals(double penalty) const {
    double sum = basis_.misfit().hi;
    for (const double load : loads_) sum += (penalty * load) * (penalty * load);
    return sum;
  }

  double digits() const {
    double error = 1e-16;
    for (const Index member : basis_.members()) {
      error += basis_.inverse_diagonal(member).hi * regression_.equations.error(member);
    }
    return std::max(0.0, -std::log10(error));
  }

 private:
  struct Event {
    double penalty = 0;
    Index column = -1;
  };

  // The penalty at which the column would leave or enter if nothing else did; 0 if never.
  double penalty_of_event(Index column) const {
    double gap = 0;
    double rate = 0;
    if (basis_.contains(column)) {
      gap = -signs_[column] * basis_.coefficient(column).hi;
      rate = -signs_[column] * slopes_.hi[basis_.weight_entry(column)];
      if (gap <= least_effect * basis_.inverse_diagonal(column).hi) return 0;
    } else {
      const double correlation = basis_.correlation(column).hi;
      gap = std::abs(correlation);
      rate = (factors_[column] - slopes_[column] * std::copysign(1.0, correlation)).hi;
      if (gap <= least_effect || !basis_.accepts(column, 0)) return 0;
    }
    return rate > 0 && gap / rate < penalty_ * (1 - tie) ? gap / rate : penalty_;
  }

  // Ties go to the first column, which is Murty's rule and cannot cycle in exact arithmetic.
  Event next_event() const {
    Event next;
    for (Index column = 0; column < regression_.features(); ++column) {
      const double penalty = penalty_of_event(column);
      if (penalty > next.penalty * (1 + tie)) next = {penalty, column};
    }
    return next;
  }

  void apply(Index column) {
    if (basis_.contains(column)) {
      basis_.remove(column);
      slopes_ = ExtendedVector(slopes_.size());
      loads_.clear();
    } else {
      signs_[column] = std::copysign(1.0, basis_.correlation(column).hi);
      basis_.add(column, 0);
    }
    for (Index i = std::ssize(loads_); i < basis_.size(); ++i) {
      const ExtendedVector& vector = basis_.vector(i);
      DoubleDouble load;
      for (const Index member : basis_.members()) {
        load += vector[basis_.weight_entry(member)] * (signs_[member] * factors_[member]);
      }
      slopes_.add_multiple(0, load, vector, 0, basis_.width());
      loads_.push_back(load.hi);
    }
  }

  const Regression& regression_;
  std::vector<double> factors_;
  ColumnBasis basis_;
  std::vector<double> signs_;
  ExtendedVector slopes_;      // laid out as the basis's vectors are
  std::vector<double> loads_;  // each basis vector's product with the penalty's gradient
  double penalty_ = infinity;
};

double squared_residuals(const Statistics& statistics, Index response, bool centred,
                         const std::vector<DoubleDouble>& w) {
  DoubleDouble sum = statistics.cross(response, response, centred);
  for (Index i = 0; i < statistics.features(); ++i) {
    DoubleDouble half_row =
        statistics.cross(i, i, centred) * w[i] * 0.5 - statistics.cross(response, i, centred);
    for (Index j = 0; j < i; ++j) half_row += statistics.cross(i, j, centred) * w[j];
    sum += half_row * w[i] * 2.0;
  }
  return std::max(sum.hi, 0.0);
}

std::vector<PointEstimate> ridge_modes(const Statistics& statistics, double prior_variance,
                                       double noise_variance, const PenaltyOptions& options,
                                       const Execution& execution) {
  PosteriorOptions gaussian;
  gaussian.prior = options.scale_columns ? Prior::scaled : Prior::isotropic;
  gaussian.prior_variance = prior_variance;
  gaussian.noise_variance = noise_variance;
  gaussian.fit_intercept = options.fit_intercept;
  const Posterior posterior(statistics, gaussian, execution);
  std::vector<PointEstimate> estimates;
  for (Index target = 0; target < statistics.targets(); ++target) {
    const TargetFit& fit = posterior.target(target);
    const double residuals =
        fit.levels
            ? fit.levels->squared_residuals
            : squared_residuals(statistics, statistics.features() + target, options.fit_intercept,
                                {fit.coefficients.begin(), fit.coefficients.end()});
    estimates.push_back({posterior.model(target, false), fit.intercept,
                         residuals / statistics.weight().hi, fit.digits});
  }
  return estimates;
}

}  // namespace

std::vector<PointEstimate> lasso_path(const Statistics& statistics, Index target,
                                      std::span<const double> alphas,
                                      const PenaltyOptions& options) {
  for (const double alpha : alphas) require(alpha >= 0, "alphas", "at least 0", alpha);
  if (!std::ranges::is_sorted(alphas, std::greater{})) throw InputError("alphas must decrease");
  const Regression regression(statistics, target, options.fit_intercept);
  const double weight = statistics.weight().hi;
  const double unit = regression.equations.unit(regression.response);
  Homotopy homotopy(regression, penalty_factors(statistics, regression, options.scale_columns));
  std::vector<PointEstimate> path;
  ExtendedVector coefficients(regression.features());
  for (const double alpha : alphas) {
    checkpoint();
    const double penalty = alpha * unit * weight;
    homotopy.descend_to(penalty);
    for (Index j = 0; j < regression.features(); ++j) {
      coefficients.set(j, scaled(homotopy.coefficient(j, penalty), regression.coefficient_unit(j)));
    }
    auto [model, intercept] = fitted_line(statistics, regression.response, options.fit_intercept,
                                          coefficients, Matrix(0, regression.features() + 1));
    path.push_back({std::move(model), intercept,
                    homotopy.squared_residuals(penalty) / weight / unit / unit, homotopy.digits()});
  }
  return path;
}

std::vector<double> lasso_alphas(const Statistics& statistics, Index target, Index count,
                                 double last_fraction, const PenaltyOptions& options) {
  require(count >= 1 && count <= 100'000, "the number of alphas", "from 1 to 100000",
          static_cast<double>(count));
  require(last_fraction > 0 && last_fraction <= 1, "eps", "above 0 and at most 1", last_fraction);
  const Regression regression(statistics, target, options.fit_intercept);
  const std::vector<double> factors =
      penalty_factors(statistics, regression, options.scale_columns);
  double first = 0;
  for (Index j = 0; j < regression.features(); ++j) {
    const double correlation = std::abs(regression.equations(regression.response, j).hi);
    if (correlation > 0) first = std::max(first, correlation / factors[j]);
  }
  first /= statistics.weight().hi * regression.equations.unit(regression.response);
  std::vector<double> alphas{first};
  for (Index i = 1; i < count; ++i) {
    const double position = static_cast<double>(i) / static_cast<double>(count - 1);
    alphas.push_back(std::min(alphas.back(), first * std::pow(last_fraction, position)));
  }
  return alphas;
}

std::vector<PointEstimate> posterior_modes(const Statistics& statistics, PointPrior prior,
                                           double prior_variance, double noise_variance,
                                           const PenaltyOptions& options,
                                           const Execution& execution) {
  require(prior_variance >= 0, "prior_variance", "at least 0", prior_variance);
  bounds::check_positive("noise_variance", noise_variance);
  if (prior == PointPrior::flat) prior_variance = infinity;
  if (prior != PointPrior::laplace || std::isinf(prior_variance)) {
    return ridge_modes(statistics, prior_variance, noise_variance, options, execution);
  }
  statistics.require_solvable(options.fit_intercept);
  const double alpha = noise_variance / std::sqrt(prior_variance / 2) / statistics.weight().hi;
  std::vector<PointEstimate> estimates(statistics.targets());
  parallel_for(execution, statistics.targets(), [&](Index target, int) {
    estimates[target] = std::move(lasso_path(statistics, target, {&alpha, 1}, options).front());
  });
  return estimates;
}

}  // namespace pacbayes
