#include "pacbayes/logistic.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "pacbayes/dense_cholesky.hpp"
#include "pacbayes/errors.hpp"
#include "pacbayes/minimise.hpp"

namespace pacbayes {
namespace {

using Vector = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double least_intercept_variance = 10;

// The weights that are free, and their prior.
class Model {
 public:
  Model(const Statistics& statistics, const LogisticOptions& options)
      : intercept_(options.intercept),
        shift_(statistics.features()),
        rows_(statistics.weight().hi) {
    const bool centred = intercept_ != Intercept::none;
    statistics.require_solvable(centred);
    for (Index j = 0; j < features(); ++j) {
      if (centred) shift_[j] = statistics.mean(j).hi;
      const double variance = statistics.cross(j, j, centred).hi / rows_;
      if (options.scaled && variance == 0) continue;
      free_.push_back(j);
      spreads_.push_back(std::sqrt(variance));
      unit_precisions_.push_back(options.scaled ? variance : 1.0);
      if (variance == 0) continue;
      const double reach = variance / unit_precisions_.back();
      total_reach_ += reach;
      least_reach_ = std::min(least_reach_, reach);
    }
    if (centred) {
      free_.push_back(features());
      spreads_.push_back(1);
    }
  }

  Index features() const { return std::ssize(shift_); }
  Index size() const { return std::ssize(free_); }
  Index position(Index i) const { return free_[i]; }
  bool has_signal() const { return total_reach_ > 0; }

  // From where the rows cannot move the weights to where the prior no longer holds any back.
  std::pair<double, double> log_variance_range() const {
    return {std::max(-700.0, std::log(1e-3 / std::max(rows_, 1.0)) - std::log(total_reach_)),
            std::min(700.0, std::log(1e10) - std::log(least_reach_))};
  }

  // A flat intercept has the precision 0 in the fit, and that of the weak prior in the evidence.
  Vector precisions(double prior_variance, bool for_evidence = false) const {
    Vector precisions = unit_precisions_;
    for (double& precision : precisions) precision /= prior_variance;
    if (intercept_ == Intercept::none) return precisions;
    const double weak = 1 / (least_intercept_variance + prior_variance * total_reach_);
    precisions.push_back(intercept_ == Intercept::weak || for_evidence ? weak : 0.0);
    return precisions;
  }

  // The most that one of these weights adds to a typical score.
  double largest_effect(const Vector& weights) const {
    double largest = 0;
    for (Index i = 0; i < size(); ++i) {
      largest = std::max(largest, std::abs(weights[i]) * spreads_[i]);
    }
    return largest;
  }

  GaussianClassifier classifier(const Vector& weights, const Matrix& factor = {}) const {
    Vector mean(features() + 1);
    Matrix full_factor(factor.rows(), features() + 1);
    for (Index i = 0; i < size(); ++i) {
      mean[free_[i]] = weights[i];
      for (Index k = 0; k < factor.rows(); ++k) full_factor(k, free_[i]) = factor(k, i);
    }
    return {shift_, std::move(mean), std::move(full_factor)};
  }

 private:
  Intercept intercept_;
  Vector shift_;
  double rows_;
  std::vector<Index> free_;
  Vector spreads_;
  Vector unit_precisions_;
  // A column's reach is the variance that it gives a score, per unit of prior variance.
  double total_reach_ = 0;
  double least_reach_ = infinity;
};

// The log loss to second order about some weights. It does not depend on the prior.
struct Quadratic {
  Vector weights;
  double loss = 0;
  Vector gradient;
  Matrix hessian;

  double penalised(const Vector& precisions) const {
    double sum = loss;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      sum += 0.5 * precisions[i] * weights[i] * weights[i];
    }
    return sum;
  }
};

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
  Newton(const Model& model, const LogLossPass& pass, Vector start)
      : model_(model), pass_(pass), current_(expand(std::move(start))) {}

  // From the last pass alone. Empty if the precision is numerically singular.
  std::optional<Laplace> extrapolate(double prior_variance) const {
    const Vector precisions = model_.precisions(prior_variance);
    Matrix hessian = current_.hessian;
    Vector downhill(model_.size());
    for (Index i = 0; i < model_.size(); ++i) {
      hessian(i, i) += precisions[i];
      downhill[i] = -current_.gradient[i] - precisions[i] * current_.weights[i];
    }
    std::optional<DenseCholesky> factor = DenseCholesky::factorise(std::move(hessian));
    if (!factor) return std::nullopt;
    Vector step = factor->solve(downhill);
    const double decrement = dot(step.data(), downhill.data(), model_.size());
    double evidence = (decrement - factor->log_determinant()) / 2 - current_.penalised(precisions);
    for (const double precision : model_.precisions(prior_variance, true)) {
      evidence += std::log(precision) / 2;
    }
    if (!std::isfinite(evidence)) return std::nullopt;
    Vector mode = moved(step, 1);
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
      if (!descend(*next, precisions)) break;
    }
    return std::nullopt;
  }

 private:
  Vector moved(const Vector& step, double length) const {
    Vector weights = current_.weights;
    add_multiple(length, step.data(), weights.data(), model_.size());
    return weights;
  }

  bool descend(const Laplace& next, const Vector& precisions) {
    constexpr int max_halvings = 60;
    const double rounding = 1e-12 * current_.penalised(precisions);
    for (int halvings = 0; halvings < max_halvings; ++halvings) {
      const double length = std::ldexp(1.0, -halvings);
      Quadratic trial = expand(moved(next.step, length));
      const double gain = current_.penalised(precisions) - trial.penalised(precisions);
      if (gain + rounding >= 1e-4 * length * next.decrement) {
        current_ = std::move(trial);
        return true;
      }
    }
    return false;
  }

  Quadratic expand(Vector weights) const {
    const Vector terms = pass_(model_.classifier(weights));
    const Index all = model_.features() + 1;
    if (std::ssize(terms) != 1 + all + triangle_size(all)) {
      throw InputError("the rows changed shape between passes");
    }
    const Index size = model_.size();
    Quadratic result{std::move(weights), terms[0], Vector(size), Matrix(size, size)};
    for (Index i = 0; i < size; ++i) {
      result.gradient[i] = terms[1 + model_.position(i)];
      for (Index j = 0; j <= i; ++j) {
        result.hessian(i, j) =
            terms[1 + all + triangle_index(model_.position(i), model_.position(j))];
      }
    }
    return result;
  }

  const Model& model_;
  const LogLossPass& pass_;
  Quadratic current_;
};

double misfit(const std::optional<Laplace>& laplace) {
  return laplace ? -laplace->log_evidence : infinity;
}

// The evidence of the quadratic costs no pass, so it is scanned over the whole range. Columns of
// very different sizes can give it several hills; Laplace's own evidence is climbed from the best.
double best_prior_variance(const Model& model, Newton& newton, double tolerance) {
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
  return std::exp(minimise_scalar(exact, {start, 0.25, low, high, tolerance}));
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

}  // namespace

LogisticFit fit_logistic(const Statistics& statistics, const LogLossPass& pass,
                         const LogisticOptions& options) {
  require(statistics.targets() == 1, "the number of targets", "1", statistics.targets());
  if (const auto given = options.prior_variance) {
    require(*given > 0 && *given < infinity, "prior_variance", "positive and finite", *given);
  }
  const Model model(statistics, options);
  Newton newton(model, pass, base_rate_weights(model, statistics, options.intercept));
  const double variance = options.prior_variance
                              ? *options.prior_variance
                              : best_prior_variance(model, newton, options.search_tolerance);
  const std::optional<Laplace> laplace = newton.converge(variance, 1e-5);
  if (!laplace) {
    throw NumericalError("the logistic fit is numerically singular at the prior variance " +
                         to_text(variance) +
                         ": the columns are dependent or the classes separable, so use a smaller "
                         "one or let the evidence choose");
  }
  return {model.classifier(laplace->mode, laplace->precision.inverse_factor()), variance,
          laplace->log_evidence};
}

}  // namespace pacbayes
