#include "regression/level_fit.hpp"

#include <algorithm>
#include <cmath>

#include "pacbayes/base/errors.hpp"
#include "regression/fitted_line.hpp"

namespace pacbayes {
namespace {

// One target's evidence as a function of t = ln(ratio).
class LevelEvidence {
 public:
  struct Point {
    double t;
    double misfit;
    double penalty;  // the misfit's slope in t is -2 times this
    Variances variances;
    double deviance;  // -2 ln(evidence), less a constant
    double step;      // MacKay's step in t, which has the sign of the slope; 0 within rounding
  };

  LevelEvidence(const Statistics& statistics, const PosteriorOptions& options, Index response,
                const LevelFit& fit)
      : fit_(fit),
        prior_(options.prior_variance),
        noise_(options.noise_variance),
        contrasts_(statistics.weight().hi - (options.fit_intercept ? 1 : 0)),
        total_(statistics.cross(response, response, options.fit_intercept).hi) {
    double largest = 0, level_sum = 0, levels = 0;
    for (Index j = 0; j < statistics.features(); ++j) {
      const double scale = fit.system->scales()[j];
      const double square = scale * statistics.cross(j, j, options.fit_intercept).hi * scale;
      if (square == 0) continue;
      ++varying_;
      column_variance_ += square / statistics.weight().hi;
      largest = std::max(largest, square);
      if (!statistics.levels().range.contains(j)) continue;
      level_sum += square;
      ++levels;
    }
    if (varying_ == 0) return;
    column_variance_ /= varying_;
    onset_ = -std::log(largest) / 2;
    // Near an interpolating fit, doubles lose the slope at a lower ratio.
    const double level_onset = levels > 0 ? -std::log(level_sum / levels) / 2 : onset_;
    highest_ = level_onset + std::log(contrasts_ > 1.5 * varying_ ? 1e5 : 1e3);
  }

  double total() const { return total_; }
  double varying() const { return varying_; }
  bool is_highest(double t) const { return t >= highest_; }

  // Nothing if P is singular there.
  std::optional<Point> at(double t, bool with_step) const {
    const double ratio = std::exp(t);
    const auto factor = LevelFactor::at(*fit_.system, ratio, fit_.execution);
    if (!factor) return std::nullopt;
    const std::vector<double> w = factor->solve(fit_.products);
    const double explained = dot(w.data(), fit_.products.data(), std::ssize(w));
    const double misfit = std::max(total_ - explained, 1e-15 * total_);
    const Variances variances = variances_along(ratio, prior_, noise_, misfit / contrasts_);
    const double noise = variances.noise;
    const double penalty = penalty_of(w, fit_.system->scales(), ratio);
    Point point{t,
                misfit,
                penalty,
                variances,
                contrasts_ * std::log(noise) + factor->log_determinant() + misfit / noise,
                0};
    if (!with_step) return point;
    const double kept = factor->kept();
    const double gain = prior_ ? contrasts_ - kept : penalty / noise;
    const double cost = prior_ ? (misfit - penalty) / noise : kept;
    const double step = gain > 0 && cost > 0 ? std::log(gain / cost) / 2 : gain > 0 ? 4 : -4;
    const double rounding =
        1e-15 * ((noise_ ? 1 : total_ / misfit) + (prior_ ? 1 : varying_ / kept));
    point.step = std::abs(step) > std::min(std::abs(rounding), 1e-6) ? step : 0;
    return point;
  }

  static double penalty_of(const std::vector<double>& w, const std::vector<double>& scales,
                           double ratio) {
    double sum = 0;
    for (Index j = 0; j < std::ssize(w); ++j) {
      if (w[j] != 0) sum += (w[j] / scales[j] / ratio) * (w[j] / scales[j] / ratio);
    }
    return sum;
  }

  // The better of the maxima that are reached from a weak prior and from a tight one. Nothing if no
  // signal at all is better still.
  std::optional<Point> maximise() {
    double start = highest_ - std::log(100.0);
    while (true) {
      if (const auto first = at(start, true)) {
        Point best = climb(*first, infinity);
        if (const auto low = onset_ < best.t - 1 ? at(onset_, true) : std::nullopt) {
          const Point other = climb(*low, best.t - 1);
          if (other.deviance < best.deviance) best = other;
        }
        const double noise = noise_.value_or(total_ / contrasts_);
        const double without = contrasts_ * std::log(noise) + total_ / noise;
        const bool signal =
            best.t > lowest() && best.deviance < without - 1e-14 * std::abs(without);
        return prior_ || signal ? std::optional(best) : std::nullopt;
      }
      if (start < onset_) refuse_singular();
      highest_ = start -= 2;
    }
  }

  // The trapezoid rule in t, outwards from the peak until the density is negligible.
  VarianceMixture integrate(double fitted_ratio) const {
    std::vector<std::pair<Point, double>> found;  // with the log density
    double peak = -infinity;
    const auto visit = [&](double t) {
      const auto point = t > highest_ + 1 ? std::nullopt : at(t, false);
      if (!point) return -infinity;
      const double value = log_hyperprior(column_variance_, std::exp(t)) - point->deviance / 2;
      peak = std::max(peak, value);
      return found.emplace_back(*point, value).second;
    };
    const double start = fitted_ratio > 0 ? std::log(fitted_ratio) : onset_;
    constexpr double widest = 0.25;
    const double fall = 2 * visit(start) - visit(start - widest) - visit(start + widest);
    const double step = std::isfinite(fall) && fall > 1 ? widest / std::sqrt(fall) : widest;
    found.resize(std::min<std::size_t>(found.size(), 1));
    for (double t = start - step; visit(t) > peak + negligible_log_density;) t -= step;
    for (double t = start + step; visit(t) > peak + negligible_log_density;) t += step;

    std::vector<RatioNode> nodes;
    double total = 0;
    for (const auto& [point, value] : found) {
      total += nodes.emplace_back(RatioNode{std::exp(point.t), std::exp(value - peak)}).weight;
    }
    for (RatioNode& node : nodes) node.weight /= total;
    std::ranges::sort(nodes, {}, &RatioNode::ratio);
    if (!prior_) pool_small_ratios(nodes, 1e-3 * std::exp(onset_));
    if (step < 0.01) nodes = two_point_rule(nodes);

    VarianceMixture mixture;
    mixture.degrees = prior_ || noise_ ? infinity : contrasts_;
    for (const auto [ratio, weight] : nodes) {
      const auto known =
          std::ranges::find(found, ratio, [](const auto& each) { return std::exp(each.first.t); });
      const auto point = known != found.end() ? known->first : at(std::log(ratio), false);
      if (!point) refuse_singular();
      mixture.add(weight, ratio, point->variances);
    }
    return mixture;
  }

  [[noreturn]] static void refuse_singular() {
    throw NumericalError(
        "beside a category of this many levels, the columns are too nearly dependent for this "
        "prior: leave some out, or give a smaller prior_variance");
  }

 private:
  // Every column's coefficient is shrunk to under 1e-8 of itself here. A given prior variance can
  // put the maximum lower.
  double lowest() const {
    const double least = onset_ - std::log(1e4);
    return prior_ && total_ > 0 ? std::min(least, std::log(*prior_ * contrasts_ / total_) / 2 - 2)
                                : least;
  }

  // Secant steps towards a zero of MacKay's step, kept within what is known to hold one. It gives
  // up on passing `ceiling`.
  Point climb(Point point, double ceiling) {
    double left = -infinity, right = infinity;
    std::optional<Point> previous;
    for (int round = 0; round < 100 && point.step != 0; ++round) {
      (point.step > 0 ? left : right) = point.t;
      double move = point.step;
      if (previous) {
        const double last = point.t - previous->t;
        const double slope = (point.step - previous->step) / last;
        const double reach = std::max(std::abs(move), 4 * std::abs(last));
        move = std::copysign(slope < 0 ? std::min(std::abs(move / slope), reach) : reach, move);
      }
      double next = std::clamp(point.t + move, std::min(lowest(), highest_), highest_);
      if (std::abs(next - point.t) < 1e-12 || next > ceiling) break;
      // A secant step errs by about its length times the last one's, so a short one needs no check.
      if (previous && next < highest_ && next > lowest() &&
          std::abs(move) * std::abs(point.t - previous->t) < 1e-11 && std::abs(move) < 1e-6) {
        point.t = next;
        point.misfit -= 2 * point.penalty * move;
        point.variances =
            variances_along(std::exp(next), prior_, noise_, point.misfit / contrasts_);
        break;
      }
      if (next <= left || next >= right) next = (left + right) / 2;
      if (const auto reached = at(next, true)) {
        previous = std::exchange(point, *reached);
      } else {
        highest_ = next - point.t > 0.5 ? (point.t + next) / 2 : point.t;
      }
    }
    return point;
  }

  // With many levels the ratio is known closely. Two nodes with the mean and variance of t then
  // err by about the fourth power of its deviation.
  static std::vector<RatioNode> two_point_rule(const std::vector<RatioNode>& nodes) {
    double mean = 0, variance = 0;
    for (const auto [ratio, weight] : nodes) mean += weight * std::log(ratio);
    for (const auto [ratio, weight] : nodes)
      variance += weight * std::pow(std::log(ratio) - mean, 2);
    return {{std::exp(mean - std::sqrt(variance)), 0.5},
            {std::exp(mean + std::sqrt(variance)), 0.5}};
  }

  LevelFit fit_;
  std::optional<double> prior_;
  std::optional<double> noise_;
  double contrasts_;
  double total_;
  double varying_ = 0;          // how many columns are not constant
  double column_variance_ = 0;  // their mean variance, as the prior sees them
  double onset_ = 0;            // the t at which the largest column is shrunk by half
  double highest_ = 0;          // the greatest t that doubles can follow
};

// Names the columns in a null vector, which inverse iteration finds.
[[noreturn]] void refuse_dependent_levels(const LevelFit& fit, double weight) {
  const std::vector<double>& scales = fit.system->scales();
  std::vector<Index> dependent;
  for (Index j = 0; j < std::ssize(scales); ++j) {
    if (scales[j] == 0) dependent.push_back(j);
  }
  if (!dependent.empty()) refuse_dependent(std::move(dependent));
  const double ratio = 3e4 / std::sqrt(weight);
  const LevelFactor factor = fit.factor(ratio);
  std::vector<double> null(scales.size());
  for (Index j = 0; j < std::ssize(null); ++j) null[j] = std::sin(static_cast<double>(j * j + 1));
  for (int round = 0; round < 3; ++round) {
    for (Index j = 0; j < std::ssize(null); ++j) null[j] /= scales[j] * ratio;
    null = factor.solve(null);
    for (Index j = 0; j < std::ssize(null); ++j) null[j] /= scales[j] * ratio;
  }
  const double length = std::sqrt(dot(null.data(), null.data(), std::ssize(null)));
  for (Index j = 0; j < std::ssize(null); ++j) {
    if (std::abs(null[j]) > 1e-6 * length) dependent.push_back(j);
  }
  refuse_dependent(std::move(dependent));
}

// The posterior mean, refined against the double-double sums, and its misfit.
std::pair<ExtendedVector, double> refined_mean(const Statistics& statistics, bool centred,
                                               Index response, const LevelFit& fit,
                                               const LevelFactor& factor) {
  const Index features = statistics.features();
  ExtendedVector w(features);
  w.hi = factor.solve(fit.products);
  DoubleDouble misfit;
  for (int round = 0; round < 20; ++round) {
    ExtendedVector gradient = level_residual(statistics, centred, response, w);
    misfit = statistics.cross(response, response, centred);
    for (Index j = 0; j < features; ++j) {
      if (w.hi[j] == 0) continue;
      const double pull = 1 / (fit.system->scales()[j] * fit.fitted.ratio);
      gradient.set(j, gradient[j] - w[j] * pull * pull);
      misfit -= w[j] * (statistics.cross(j, response, centred) + gradient[j]);
    }
    const std::vector<double> step = factor.solve(gradient.hi);
    for (Index j = 0; j < features; ++j) w.set(j, w[j] + step[j]);
    const double gain = dot(step.data(), gradient.hi.data(), features);
    misfit -= gain;
    if (!(gain > 1e-20 * dot(w.hi.data(), fit.products.data(), features))) break;
  }
  return {std::move(w), std::max(misfit.hi, 0.0)};
}

std::pair<TargetFit, ExtendedVector> fit_target(const Statistics& statistics,
                                                const PosteriorOptions& options, Index response,
                                                LevelFit level) {
  const bool centred = options.fit_intercept;
  const auto prior = options.prior_variance, noise = options.noise_variance;
  const double weight = statistics.weight().hi, contrasts = weight - (centred ? 1 : 0);
  const double temperature = options.lambda && contrasts > 0 ? *options.lambda / contrasts : 1;
  const Index features = statistics.features();
  std::vector<double> errors;  // of each column's sum of squares, once it is rounded to a double
  for (Index j = 0; j < features; ++j) {
    level.products.push_back(statistics.cross(j, response, centred).hi);
    errors.push_back(statistics.error(j, centred) + 0x1p-53 * statistics.cross(j, j, centred).hi);
  }
  LevelEvidence evidence(statistics, options, response, level);

  // The model without columns is the fit unless something below improves on it.
  Spectrum none;
  none.scales = level.system->scales();
  none.projections = Matrix(1, 0);
  none.residuals = {evidence.total()};
  const Evidence empty(none, 0, contrasts);
  TargetFit fit;
  fit.variances = empty.maximise(prior, noise);
  double ratio = prior == infinity ? infinity : fit.variances.noise > 0 ? fit.variances.ratio() : 0;
  bool at_highest = false;
  const bool searches = !(prior && noise) && prior != infinity && prior != 0.0 &&
                        evidence.varying() > 0 && (prior || evidence.total() > 0);
  if (const auto best = searches ? evidence.maximise() : std::nullopt) {
    ratio = std::exp(best->t);
    fit.variances = best->variances;
    at_highest = best->step > 0 && evidence.is_highest(best->t);
  }

  level.fitted.ratio = ratio * std::sqrt(temperature);
  const auto factor = LevelFactor::at(*level.system, level.fitted.ratio, level.execution);
  if (!factor && ratio == infinity) refuse_dependent_levels(level, weight);
  if (!factor) LevelEvidence::refuse_singular();
  auto [w, misfit] = refined_mean(statistics, centred, response, level, *factor);
  double misfit_error = statistics.error(response, centred) + 1e-30 * evidence.total();
  for (Index j = 0; j < features; ++j)
    misfit_error += w.hi[j] * statistics.error(j, centred) * w.hi[j];
  if (ratio == infinity && !noise) {
    require_rows_beyond(statistics, centred, features);
    const bool exact = misfit <= 32 * misfit_error || contrasts == static_cast<double>(features);
    fit.variances.noise = exact ? 0 : misfit / (contrasts - static_cast<double>(features));
  }
  Shrinkage sums{.kept = factor->kept(),
                 .penalty = LevelEvidence::penalty_of(w.hi, none.scales, level.fitted.ratio)};
  level.squared_residuals = sums.residual = std::max(misfit - sums.penalty, 0.0);
  if (ratio == 0 || contrasts == 0) {
    fit.terms = empty.terms(fit.variances, temperature);
  } else if (fit.variances.noise == 0) {
    fit.terms = {-infinity, -infinity, infinity};
  } else {
    fit.terms =
        sums.terms(fit.variances, factor->log_determinant() - sums.kept, contrasts, temperature);
  }
  if (fit.variances.noise == 0) {
    fit.boundary = evidence.total() == 0 ? Boundary::constant_target : Boundary::no_noise;
  } else if (ratio == 0 && !prior) {
    fit.boundary = Boundary::no_signal;
  }
  // The search for the variances works in doubles alone.
  if (searches) misfit_error += 0x1p-52 * evidence.total();
  const double error = 0x1p-53 + factor->weighted_trace(errors) +
                       (!noise && fit.variances.noise > 0 ? misfit_error / misfit : 0);
  fit.digits = at_highest ? 0 : std::max(0.0, -std::log10(error));

  level.fitted.noise = fit.variances.noise / temperature;
  auto degrees = settled_degrees(options, contrasts, evidence.varying());
  if (!degrees && fit.variances.noise == 0) degrees = infinity;
  if (degrees) {
    VarianceMixture single;
    single.degrees = *degrees;
    single.add(1, level.fitted.ratio, fit.variances);
    level.mixture = std::move(single);
  } else {
    level.mixture = Lazy<VarianceMixture>([evidence, ratio] { return evidence.integrate(ratio); });
  }
  fit.coefficients = w.hi;
  fit.level_variance = centred ? level.fitted.noise / weight : 0;
  fit.spectrum = std::make_shared<const Spectrum>(std::move(none));
  fit.levels = std::make_shared<const LevelFit>(std::move(level));
  return {std::move(fit), std::move(w)};
}

}  // namespace

LevelFactor LevelFit::factor(double ratio) const {
  auto found = LevelFactor::at(*system, ratio, execution);
  if (!found) LevelEvidence::refuse_singular();
  return std::move(*found);
}

std::vector<std::pair<TargetFit, ExtendedVector>> fit_levels(const Statistics& statistics,
                                                             const PosteriorOptions& options,
                                                             const Execution& execution) {
  statistics.require_solvable(options.fit_intercept);
  require_rows_beyond(statistics, options.fit_intercept, 0);
  LevelFit shared{};
  shared.system = std::make_shared<const LevelSystem>(statistics, options.fit_intercept,
                                                      prior_scales(statistics, options), execution);
  shared.execution = execution;
  std::vector<std::pair<TargetFit, ExtendedVector>> fits;
  for (Index response = statistics.features(); response < statistics.columns(); ++response) {
    fits.push_back(fit_target(statistics, options, response, shared));
  }
  return fits;
}

}  // namespace pacbayes
