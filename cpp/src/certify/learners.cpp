#include "pacbayes/certify/learners.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <tuple>

#include "kernels/losses.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/bounds/bounds.hpp"
#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {
namespace {

double mean_square(std::span<const double> values) {
  return dot(values.data(), values.data(), std::ssize(values)) / static_cast<double>(values.size());
}

std::vector<double> unclipped_values(const LinearModel& model, const Rows& x,
                                     const Execution& execution) {
  std::vector<double> values(x.size());
  predict_draws(model, {}, {}, x, values.data(), execution);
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

}  // namespace

LinearModel learn_regression(const Statistics& statistics, double fallback, bool spread,
                             const Execution& execution) {
  const Index d = statistics.features();
  std::vector<double> mean(d + 1);
  mean[d] = fallback;
  if (statistics.rows() == 0) return {std::vector<double>(d), mean};
  return Posterior(statistics, {}, execution).model(0, spread);
}

LinearModel tune_for_tolerance(const LinearModel& model, Interval clip, const Rows& x,
                               const Rows& y, double tolerance, const Execution& execution) {
  // The step minimises the miss rate plus the relative growth of squared error, to first order in
  // the former. The longest adds 1% to the squared error.
  constexpr double step = 0.5, longest_step = 0.1;
  constexpr Index fewest_rows = 30;
  const Index n = x.size();
  require_one_per_row(y, x, "y");
  if (n < fewest_rows) return model;

  const std::vector<double> predictions = unclipped_values(model, x, execution);
  std::vector<double> residuals(n);
  for (Index i = 0; i < n; ++i) residuals[i] = y.at(i, 0) - predictions[i];
  const double unit = std::sqrt(mean_square(residuals));
  if (!std::isnormal(unit)) return model;
  for (double& residual : residuals) residual /= unit;

  // Regressing the pull on x gives the natural gradient, and the evidence shrinks it to nothing
  // where it is only noise.
  const auto pull = pull_on_predictions(residuals, predictions, clip, tolerance / unit);
  // With no residual near the tolerance, the pull is too small to move the model, or to square.
  if (mean_square(pull) < 1e-40) return model;
  Statistics statistics;
  statistics.update(x, Rows::row_major(pull.data(), n, 1), nullptr, Precision::fast, execution);
  const LinearModel slope = learn_regression(statistics, 0, false, execution).about(model.centre());
  const double length = std::sqrt(mean_square(unclipped_values(slope, x, execution)));
  const double factor = step * length > longest_step ? longest_step / length : step;
  std::vector<double> mean = model.mean();
  add_multiple(factor * unit, slope.mean().data(), mean.data(), std::ssize(mean));
  return {model.centre(), mean};
}

double choose_bet(std::span<const double> pilot, double n, double delta) {
  if (!std::ranges::all_of(pilot, [](double loss) { return loss >= 0 && loss <= 1; })) {
    throw InputError("losses must be in [0, 1]");
  }
  double best_bet = 0.5, best_bound = std::numeric_limits<double>::infinity();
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

}  // namespace pacbayes
