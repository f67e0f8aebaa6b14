#include "pacbayes/learners.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <tuple>

#include "kernels/losses.hpp"
#include "pacbayes/bounds.hpp"
#include "pacbayes/errors.hpp"
#include "pacbayes/posterior.hpp"

namespace pacbayes {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double mean_square(std::span<const double> values) {
  return dot(values.data(), values.data(), std::ssize(values)) / static_cast<double>(values.size());
}

std::vector<double> unclipped_values(const std::vector<double>& centre, const Matrix& function,
                                     const Rows& x, const Execution& execution) {
  std::vector<double> values(x.size());
  const double weight = 1;
  predict_average({centre, function, {-infinity, infinity}}, {&weight, 1}, x, values.data(),
                  execution);
  return values;
}

// Minus the derivative, by each row's prediction, of its miss blurred with a Gaussian kernel. All
// is in units of the residuals' root mean square. The part along the residuals is taken out: at
// least squares it sums to nothing, and only adds noise.
std::vector<double> pull_on_predictions(std::span<const double> residuals,
                                        std::span<const double> predictions, Interval clip,
                                        double tolerance) {
  const Index n = std::ssize(residuals);
  const double bandwidth = std::pow(static_cast<double>(n), -0.2);
  const auto kernel = [bandwidth](double distance) {
    const double z = distance / bandwidth;
    return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2 / bandwidth;
  };
  std::vector<double> pull(n);
  for (Index i = 0; i < n; ++i) {
    if (predictions[i] <= clip.low || predictions[i] >= clip.high) continue;
    pull[i] = kernel(residuals[i] - tolerance) - kernel(residuals[i] + tolerance);
  }
  const double along = dot(pull.data(), residuals.data(), n) / static_cast<double>(n);
  add_multiple(-along, residuals.data(), pull.data(), n);
  return pull;
}

void require_directions(const Whitened& posterior, std::size_t count) {
  if (posterior.shift.size() != count || posterior.log_spread.size() != count) {
    throw InputError("each direction needs one shift and one spread");
  }
}

// The power of `base`, within limits, that is nearest to `scale`.
double snap(double scale, double base, int least, int most) {
  const double exponent = scale > 0 ? std::round(std::log(scale) / std::log(base)) : least;
  return std::pow(base, std::clamp<double>(exponent, least, most));
}

DataFreeStart ridge_start(const Spectrum& spectrum, double curvature) {
  const Index size = spectrum.basis.rows();
  DataFreeStart start{Matrix(size + 1, spectrum.basis.columns()),
                      {std::vector<double>(size), std::vector<double>(size)}};
  std::copy_n(spectrum.basis.data(), size * spectrum.basis.columns(), start.prior.row(1));
  for (Index i = 0; i < spectrum.rank(); ++i) {
    const double singular = spectrum.singular_values[i];
    const double precision = 1 + curvature * singular * singular;
    start.posterior.shift[i] = curvature * singular * spectrum.projections(0, i) / precision;
    start.posterior.log_spread[i] = -std::log(precision) / 2;
  }
  return start;
}

// MacKay's update of the prior scale that columns [begin, end) share: their squared coefficients
// over the number of them that the data determine.
double better_scale(const Matrix& posterior, Index begin, Index end, double scale) {
  const Index count = end - begin;
  auto determined = static_cast<double>(count);
  for (Index k = 1; k < posterior.rows(); ++k) {
    determined -= dot(posterior.row(k) + begin, posterior.row(k) + begin, count) / scale / scale;
  }
  const double squares = dot(posterior.row(0) + begin, posterior.row(0) + begin, count);
  return determined > 1e-9 ? std::sqrt(squares / determined) : scale;
}

}  // namespace

Matrix learn_functions(const Statistics& statistics, std::span<const double> centre,
                       double fallback, bool spread, const Execution& execution) {
  const Index d = std::ssize(centre);
  if (statistics.rows() == 0) {
    Matrix constant(1, d + 1);
    constant(0, d) = fallback;
    return constant;
  }
  if (statistics.features() != d) throw InputError("the centre must have one value a feature");
  const Posterior posterior(statistics, {}, execution);
  const TargetFit& fit = posterior.target(0);
  std::vector<double> move(d);
  for (Index j = 0; j < d; ++j) move[j] = centre[j] - posterior.centre()[j];

  const Index directions = spread ? std::ssize(fit.coordinate_variances) : 0;
  Matrix functions(spread ? directions + 2 : 1, d + 1);
  std::ranges::copy(fit.coefficients, functions.row(0));
  functions(0, d) = posterior.level(0);
  for (Index k = 0; k < directions; ++k) {
    add_multiple(std::sqrt(fit.coordinate_variances[k]), fit.spectrum->basis.row(k),
                 functions.row(k + 1), d);
  }
  if (spread) functions(directions + 1, d) = std::sqrt(fit.level_variance);
  for (Index k = 0; k < functions.rows(); ++k)
    functions(k, d) += dot(functions.row(k), move.data(), d);
  return functions;
}

Matrix tune_for_tolerance(const LinearModels& model, const Rows& x, const Rows& y, double tolerance,
                          const Execution& execution) {
  // The step minimises the miss rate plus the relative growth of squared error, to first order in
  // the former. The longest adds 1% to the squared error.
  constexpr double step = 0.5, longest_step = 0.1;
  constexpr Index fewest_rows = 30;
  Matrix function = model.only(0).functions();
  const Index n = x.size();
  if (y.size() != n || y.columns() != 1) throw InputError("y must have one value for each row");
  if (n < fewest_rows) return function;

  const std::vector<double> predictions = unclipped_values(model.centre(), function, x, execution);
  std::vector<double> residuals(n);
  for (Index i = 0; i < n; ++i) residuals[i] = y.at(i, 0) - predictions[i];
  const double unit = std::sqrt(mean_square(residuals));
  if (!std::isnormal(unit)) return function;
  for (double& residual : residuals) residual /= unit;

  // Regressing the pull on x gives the natural gradient, and the evidence shrinks it to nothing
  // where it is only noise.
  const auto pull = pull_on_predictions(residuals, predictions, model.clip(), tolerance / unit);
  // With no residual near the tolerance, the pull is too small to move the model, or to square.
  if (mean_square(pull) < 1e-40) return function;
  Statistics statistics;
  statistics.update(x, Rows::row_major(pull.data(), n, 1), nullptr, Precision::fast, execution);
  const Matrix slope = learn_functions(statistics, model.centre(), 0, false, execution);
  const double length =
      std::sqrt(mean_square(unclipped_values(model.centre(), slope, x, execution)));
  const double factor = step * length > longest_step ? longest_step / length : step;
  add_multiple(factor * unit, slope.data(), function.data(), function.columns());
  return function;
}

double choose_bet(std::span<const double> pilot, double n, double delta) {
  if (!std::ranges::all_of(pilot, [](double loss) { return loss >= 0 && loss <= 1; })) {
    throw InputError("losses must be in [0, 1]");
  }
  double best_bet = 0.5, best_bound = infinity;
  if (pilot.empty()) return best_bet;
  // Evenly spaced log odds, from a bet of 0.993 down to 1e-6.
  for (int k = 20; k >= -56; --k) {
    const double bet = 1 / (1 + std::exp(-k / 4.0));
    const double log_product = kernels::losses().log_product(pilot.data(), std::ssize(pilot), bet);
    const double bound =
        bounds::product(log_product * n / static_cast<double>(pilot.size()), n, delta, bet);
    if (bound < best_bound) std::tie(best_bet, best_bound) = std::pair(bet, bound);
  }
  return best_bet;
}

double choose_beta(double risk, double kl, double n, double delta) {
  const double q = std::clamp(risk, 1e-9, 0.99);
  const double p = std::min(bounds::occam(q, kl, n, delta), 1 - 1e-9);
  return std::clamp(std::log(p / q * (1 - q) / (1 - p)), 1e-9, 10.0);
}

double Whitened::kl() const {
  require_directions(*this, shift.size());
  double twice = 0;
  for (std::size_t k = 0; k < shift.size(); ++k) {
    twice += shift[k] * shift[k] + (std::expm1(2 * log_spread[k]) - 2 * log_spread[k]);
  }
  return std::max(twice / 2, 0.0);
}

std::vector<double> Whitened::gradient(std::span<const double> by_shift,
                                       std::span<const double> by_log_spread) const {
  require_directions(*this, by_shift.size());
  require_directions(*this, by_log_spread.size());
  const std::size_t size = shift.size();
  std::vector<double> slopes(2 * size);
  for (std::size_t k = 0; k < size; ++k) {
    // The tally's shifts are multiples of the posterior's directions, not the prior's.
    slopes[k] = shift[k] + by_shift[k] * std::exp(-log_spread[k]);
    slopes[size + k] = std::expm1(2 * log_spread[k]) + by_log_spread[k];
  }
  return slopes;
}

double Whitened::log_density_ratio(std::span<const double> normals) const {
  require_directions(*this, normals.size());
  double ratio = 0;
  for (std::size_t k = 0; k < shift.size(); ++k) {
    const double draw = shift[k] + std::exp(log_spread[k]) * normals[k];
    ratio += (draw * draw - normals[k] * normals[k]) / 2 - log_spread[k];
  }
  return ratio;
}

Matrix Whitened::applied_to(const Matrix& prior) const {
  require_directions(*this, prior.rows() - 1);
  Matrix posterior(prior.rows(), prior.columns());
  std::copy_n(prior.row(0), prior.columns(), posterior.row(0));
  for (Index k = 1; k < prior.rows(); ++k) {
    add_multiple(shift[k - 1], prior.row(k), posterior.row(0), prior.columns());
    add_multiple(std::exp(log_spread[k - 1]), prior.row(k), posterior.row(k), prior.columns());
  }
  return posterior;
}

DataFreeStart start_data_free(const Statistics& statistics, double unit, bool tolerance_loss,
                              double beta) {
  require(unit > 0 && std::isfinite(unit), "the prior's unit", "positive and finite", unit);
  require(beta > 0 && std::isfinite(beta), "beta", "positive and finite", beta);
  const NormalEquations equations(statistics, false);
  const Index d = equations.features() - 1;
  if (d < 0) throw InputError("the statistics need a constant column");
  const auto on_grid = [&](double coefficients, double intercept) {
    std::vector<double> scales(
        d + 1, unit * snap(coefficients / unit, 2, PriorGrid::least_a, PriorGrid::most_a));
    scales[d] = unit * snap(intercept / unit, 4, PriorGrid::least_b, PriorGrid::most_b);
    return scales;
  };

  constexpr int most_rounds = 8;
  std::vector<double> scales = on_grid(infinity, infinity);
  for (int round = 1;; ++round) {
    const Spectrum spectrum = decompose(equations, scales, Execution{1});
    // The tolerance loss of a noisy row curves most when the noise is about the tolerance.
    const double noise = std::sqrt(spectrum.residuals[0] / static_cast<double>(statistics.rows()));
    const double bend = tolerance_loss ? 0.5 * std::pow(std::max(noise / unit, 1.0), -3) : 2;
    DataFreeStart start = ridge_start(spectrum, beta * bend / unit / unit);
    const Matrix posterior = start.posterior.applied_to(start.prior);
    std::vector<double> next = on_grid(better_scale(posterior, 0, d, scales[0]),
                                       better_scale(posterior, d, d + 1, scales[d]));
    if (next == scales || round == most_rounds) return start;
    scales = std::move(next);
  }
}

}  // namespace pacbayes
