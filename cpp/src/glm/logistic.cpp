#include "pacbayes/glm/logistic.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "glm/logistic_model.hpp"
#include "pacbayes/algebra/dense_cholesky.hpp"
#include "pacbayes/algebra/minimise.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace logistic {
namespace {

// The posterior that a Quadratic would have if it were exact.
struct Laplace {
  Vector mode;
  Vector step;       // from the Quadratic's weights to the mode
  double decrement;  // twice what the step should gain
  double log_evidence;
  DenseCholesky precision;
};

class Newton {
 public:
  Newton(const Model& model, const LogLossPass& pass, Quadratic start)
      : model_(model), pass_(pass), current_(std::move(start)) {}

  const Quadratic& current() const { return current_; }

  // From the last pass alone. Empty if the precision is numerically singular.
  std::optional<Laplace> extrapolate(double prior_variance) const {
    const Vector precisions = model_.precisions(prior_variance);
    const Vector downhill = current_.downhill(precisions);
    std::optional<DenseCholesky> factor = DenseCholesky::factorise(current_.curvature(precisions));
    if (!factor) return std::nullopt;
    Vector step = factor->solve(downhill);
    const double decrement = dot(step.data(), downhill.data(), model_.size());
    double evidence = (decrement - factor->log_determinant()) / 2 - current_.penalised(precisions);
    for (const double precision : model_.precisions(prior_variance, true)) {
      evidence += std::log(precision) / 2;
    }
    if (!std::isfinite(evidence)) return std::nullopt;
    Vector mode = current_.weights;
    add_multiple(1, step.data(), mode.data(), model_.size());
    return Laplace{std::move(mode), std::move(step), decrement, evidence, std::move(*factor)};
  }

  // Starts where the last call ended. The last step is taken without a further pass, which leaves
  // an error of the order of its square.
  std::optional<Laplace> converge(double prior_variance, double tolerance) {
    constexpr int max_steps = 500;
    const Vector precisions = model_.precisions(prior_variance);
    for (int steps = 0; steps < max_steps; ++steps) {
      std::optional<Laplace> next = extrapolate(prior_variance);
      if (!next || model_.largest_effect(next->step) <= tolerance ||
          next->decrement <= 1e-18 * current_.penalised(precisions)) {
        return next;
      }
      if (!descend(model_, pass_, precisions, next->step, next->decrement, current_)) break;
    }
    return std::nullopt;
  }

 private:
  const Model& model_;
  const LogLossPass& pass_;
  Quadratic current_;
};

double misfit(const std::optional<Laplace>& laplace) {
  return laplace ? -laplace->log_evidence : infinity;
}

// The evidence of the quadratic costs no pass, so it is scanned over the whole range. Columns of
// very different sizes can give it several hills; Laplace's own evidence is climbed from the best.
// With many rows the two differ by little more than a line, whose slope one more point gives.
double best_prior_variance(const Model& model, Newton& newton, double tolerance, bool many_rows) {
  if (!model.has_signal()) return 1;
  const auto [low, high] = model.log_variance_range();
  const auto guess = [&](double at) { return misfit(newton.extrapolate(std::exp(at))); };
  const auto exact = [&](double at) {
    return misfit(newton.converge(std::exp(at), tolerance * tolerance / 40));
  };
  constexpr double spacing = 2;
  Vector scan{infinity};
  for (int i = 0; low + i * spacing < high; ++i) scan.push_back(guess(low + i * spacing));
  scan.push_back(infinity);
  double start = low;
  double least = infinity;
  for (Index i = 1; i + 1 < std::ssize(scan); ++i) {
    if (!(scan[i] < scan[i - 1] && scan[i] <= scan[i + 1])) continue;
    const double hill = low + static_cast<double>(i - 1) * spacing;
    newton.converge(std::exp(hill), 0.1);
    const double top = minimise_scalar(guess, {hill, 1, low, high, tolerance});
    const double value = exact(top);
    if (value < least) least = value, start = top;
  }
  constexpr double step = 0.25;
  double best = infinity;
  if (many_rows && std::isfinite(exact(start))) {
    const auto frozen = [at_start = newton](double at) {
      return misfit(at_start.extrapolate(std::exp(at)));
    };
    const double slope = (exact(start + step) - frozen(start + step)) / step;
    const auto tilted = [&](double at) { return frozen(at) + slope * (at - start); };
    if (std::isfinite(slope))
      best = minimise_scalar(tilted, {start, step, low, high, tolerance / 4});
  }
  if (std::abs(best - start) > 4 * tolerance) {
    best = minimise_scalar(exact, {start, step, low, high, tolerance});
  }
  if (best > Model::widest_log_variance - 1) {
    throw NumericalError("the best prior variance does not fit in a double: rescale X");
  }
  return std::exp(best);
}

Vector base_rate_weights(const Model& model, const Statistics& statistics, Intercept intercept) {
  Vector weights(model.size());
  if (intercept == Intercept::none) return weights;
  const double rate = statistics.mean(statistics.features()).hi;
  if (rate > 0 && rate < 1) {
    weights.back() = std::log(rate / (1 - rate));
  } else if (intercept == Intercept::flat) {
    throw InputError("all the weight is on one class, so the intercept has no finite value");
  }
  return weights;
}

// The sample's MAP, under the prior that it supports itself.
std::optional<Vector> fit_of_sample(const Model& model, const LogisticSample& sample,
                                    const LogisticOptions& options, const Vector& start) try {
  Newton newton(model, sample.pass, expand(model, sample.pass, start));
  const double variance = std::min(best_prior_variance(model, newton, 1, false),
                                   options.prior_variance.value_or(infinity) / sample.share);
  std::optional<Laplace> laplace = newton.converge(variance, 1e-2);
  if (!laplace) return std::nullopt;
  // A rare column can separate its few rows. Its weight then runs to where the loss is nearly
  // linear, the worst start for Newton's method, so weights shrink as far as they lack curvature.
  for (Index i = 0; i < model.size() && model.position(i) < model.features(); ++i) {
    double& weight = laplace->mode[i];
    const double support = weight * weight * newton.current().hessian(i, i);
    weight *= support / (support + 2);
  }
  return std::move(laplace->mode);
} catch (const NumericalError&) {
  return std::nullopt;  // All the rows may still settle what the sample cannot.
}

// About the sample's fit, unless that proves clearly worse than the base rate on all the rows.
Quadratic first_pass(const Model& model, const Statistics& statistics, const LogLossPass& pass,
                     const LogisticSample& sample, const LogisticOptions& options) {
  Vector base = base_rate_weights(model, statistics, options.intercept);
  if (auto start = sample.pass ? fit_of_sample(model, sample, options, base) : std::nullopt) {
    const double score = options.intercept == Intercept::none ? 0 : base.back();
    const double rate = statistics.mean(statistics.features()).hi;
    const double base_loss = model.total_weight() * (std::log1p(std::exp(score)) - rate * score);
    Quadratic near = expand(model, pass, std::move(*start));
    if (near.loss < 1.1 * base_loss) return near;
  }
  return expand(model, pass, std::move(base));
}

}  // namespace

bool descend(const Model& model, const LogLossPass& pass, const Vector& precisions,
             const Vector& step, double decrement, Quadratic& at) {
  constexpr int max_halvings = 60;
  const double rounding = 1e-12 * at.penalised(precisions);
  for (int halvings = 0; halvings < max_halvings; ++halvings) {
    const double length = std::ldexp(1.0, -halvings);
    Vector weights = at.weights;
    add_multiple(length, step.data(), weights.data(), model.size());
    Quadratic trial = expand(model, pass, std::move(weights));
    const double gain = at.penalised(precisions) - trial.penalised(precisions);
    if (gain + rounding >= 1e-4 * length * decrement) {
      at = std::move(trial);
      return true;
    }
  }
  return false;
}

}  // namespace logistic

LogisticFit fit_logistic(const Statistics& statistics, const LogLossPass& pass,
                         const LogisticOptions& options, const LogisticSample& sample) {
  using namespace logistic;
  require(statistics.targets() == 1, "the number of targets", "1", statistics.targets());
  if (const auto given = options.prior_variance) {
    require(*given > 0 && *given < infinity, "prior_variance", "positive and finite", *given);
  }
  statistics.require_dense("the logistic model");
  const Model model(statistics, options);
  Newton newton(model, pass, first_pass(model, statistics, pass, sample, options));
  const double variance =
      options.prior_variance
          ? *options.prior_variance
          : best_prior_variance(model, newton, options.search_tolerance, bool(sample.pass));
  const std::optional<Laplace> laplace = newton.converge(variance, 1e-5);
  if (!laplace) {
    throw NumericalError("the logistic fit is numerically singular at the prior variance " +
                         to_text(variance) +
                         ": the columns are dependent or the classes separable, so use a smaller "
                         "one or let the evidence choose");
  }
  const Matrix factor = laplace->precision.inverse_factor();
  LogisticFit fit{model.classifier(laplace->mode, factor), variance, laplace->log_evidence, {}};
  if (!options.refine) return fit;

  fit.separating_column = separating_column(model, pass, newton.current());
  // The log loss is nearly quadratic over a score's range while its variance is under 1.
  double score_variance = 0;
  for (Index k = 0; k < model.size(); ++k) {
    checkpoint();
    score_variance += model.mean_square_score(factor.row(k), k + 1);
  }
  if (!fit.separating_column && score_variance < 1) return fit;
  const Vector precisions = model.precisions(variance);
  if (auto better = variational_posterior(model, pass, precisions, laplace->mode,
                                          newton.current().curvature(precisions))) {
    fit.posterior = std::move(*better);
  }
  return fit;
}

}  // namespace pacbayes
