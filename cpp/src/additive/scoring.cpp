#include "additive/scoring.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "algebra/strip.hpp"

namespace pacbayes::additive {
namespace {

// Degrees of freedom for each coordinate that are no more than rounding.
constexpr double least_freedom = 1e-12;
// One step may take a variance to 0 only if it governs fewer degrees of freedom than this.
constexpr double most_freedom_lost = 3;
constexpr double most_fall = 20, most_rise = 100, most_over_guess = 1e12;

// A variance that sets `part` of a precision changes the coordinate's variance by `part` times
// this, when it is multiplied by `ratio`; and the inverse.
double change_at(double ratio, double part) { return (ratio - 1) / (part + (1 - part) * ratio); }
double ratio_at(double change, double part) {
  return (1 + part * change) / std::max(1 - (1 - part) * change, 1e-15);
}

}  // namespace

ScoringStep::ScoringStep(const Problem& problem, const Evaluation& at) : variances_(at.variances) {
  std::vector<std::vector<double>> directions;
  for (Index c = 0; c < std::ssize(variances_); ++c) add_component(problem, at, c, directions);
  if (!problem.sums.tilt.empty()) {
    const auto pull = at.factor.solve(at.basis.apply(problem.sums.gram, problem.sums.tilt));
    for (Index i = 0; i < std::ssize(directions); ++i) {
      model_.gradient[i] += dot(pull.data(), directions[i].data(), std::ssize(pull));
    }
  }
  add_curvature(problem, at, directions);
  step_ = model_.minimum();
  for (Index m = 0; m < std::ssize(moving_); ++m) moving_[m].wanted = change(m);
}

double ScoringStep::change(Index m) const {
  return step_[model_.ranges[m].first] / std::pow(moving_[m].scales[0], 2);
}

void ScoringStep::learn_from(const ScoringStep& last, double fraction) {
  std::vector<double> factors(step_.size(), 1);
  for (Index m = 0; m < std::ssize(moving_); ++m) {
    const Moving& now = moving_[m];
    const auto before = std::ranges::find(last.moving_, now.component, &Moving::component);
    if (now.part == 1 || before == last.moving_.end()) continue;
    const double taken = fraction * last.change(before - last.moving_.begin());
    if (taken == 0) continue;
    const double secant = (before->wanted - now.wanted) / taken;
    factors[model_.ranges[m].first] = std::sqrt(std::clamp(secant, 0.5, 100.0));
  }
  for (Index i = 0; i < std::ssize(factors); ++i) {
    for (Index j = 0; j < std::ssize(factors); ++j) model_.hessian(i, j) *= factors[i] * factors[j];
  }
  step_ = model_.minimum();
}

// A parameter's direction is the change of the prior covariance times the mean.
void ScoringStep::add_component(const Problem& problem, const Evaluation& at, Index c,
                                std::vector<std::vector<double>>& directions) {
  const Component& component = problem.components[c];
  const std::vector<double>& values = at.variances[c].values;
  if (std::ranges::max(values) == 0) return;
  const Index width = component.width;
  const Matrix freedom = at.freedom(problem, c);
  const auto levels = static_cast<double>(component.levels);
  const double trace = dot(freedom.data(), identity(width).data(), width * width);
  degrees_ += trace;
  if (trace < least_freedom * levels) {
    if (component.partner >= 0) return;
    if (std::ranges::max(values) > 1e-3) confounded_.push_back(c);
    std::ranges::fill(variances_[c].values, 0);
    return;
  }

  Moving moving{c, {}, 1, 0, 0};
  MatrixRange range{std::ssize(directions), {}, infinity};
  for (Index a = 0; a < width; ++a) {
    const double share = std::max(freedom(a, a) / levels, least_freedom);
    moving.scales.push_back(std::sqrt(share));
    range.lowest.push_back(share * (least_variance / values[a] - 1));
  }
  if (width == 1) {
    moving.part = std::clamp(at.freedom(problem, c, 2)(0, 0) / trace, 0.0, 1.0);
    const bool may_vanish = at.freedom(problem, c, 0)(0, 0) < most_freedom_lost;
    const double low = std::max(least_variance / values[0], may_vanish ? 0 : 1 / most_fall);
    const double room = component.guess / values[0];
    const double high = std::max(1.0, std::min(std::max(most_rise, room), most_over_guess * room));
    range.lowest[0] = trace / levels * change_at(low, moving.part);
    range.highest = trace / levels * change_at(high, moving.part);
  }
  for (Index a = 0; a < width; ++a) {
    for (Index b = 0; b <= a; ++b) {
      const double half =
          (a == b ? 0.5 : 1 / std::numbers::sqrt2) / (moving.scales[a] * moving.scales[b]);
      std::vector<double>& direction = directions.emplace_back(at.mean.size());
      double known = 0;
      for (Index level = 0; level < component.levels; ++level) {
        const Index i = at.places[component.coordinate(level)];
        if (i < 0) continue;
        const double size = half * at.part(problem, c, level);
        direction[i + a] += size * at.mean[i + b];
        direction[i + b] += size * at.mean[i + a];
        for (Index k = 0; k < at.known.rows(); ++k)
          known += 2 * size * at.known(k, i + a) * at.known(k, i + b);
      }
      const double fit = dot(direction.data(), at.mean.data(), std::ssize(at.mean)) / at.noise;
      model_.gradient.push_back(2 * half * freedom(a, b) + known - fit);
      moving.freedom += a == b ? levels : 0;
      moving.fit += a == b ? fit : 0;
    }
  }
  moving_.push_back(std::move(moving));
  model_.ranges.push_back(std::move(range));
}

void ScoringStep::add_curvature(const Problem& problem, const Evaluation& at,
                                const std::vector<std::vector<double>>& directions) {
  const Index count = std::ssize(directions), size = std::ssize(at.mean);
  std::vector<double> factors, least, fits;
  std::vector<Index> blocks;
  for (Index m = 0; m < std::ssize(moving_); ++m) {
    const Moving& moving = moving_[m];
    const Component& component = problem.components[moving.component];
    // The expected curvature is at least this, less what the noise variance can make up for.
    const auto levels = static_cast<double>(component.levels);
    const double left =
        problem.known_noise ? 1 : std::max(1 - moving.freedom / problem.contrasts, 1e-6);
    const std::size_t end = factors.size() + model_.ranges[m].size();
    factors.resize(end, std::sqrt(moving.freedom / std::max(moving.fit, 1e-12 * moving.freedom)));
    least.resize(end, levels * left / 4);
    blocks.resize(end, component.block);
  }
  Matrix whitened(count, size);
  parallel_for(worth_threads(problem.execution, 4 * size * size), count, [&](Index i, int) {
    std::ranges::copy(at.factor.whiten(directions[i]), whitened.row(i));
  });
  Matrix& hessian = model_.hessian = Matrix(count, count);
  subtract_square(whitened, hessian, problem.execution);
  for (Index i = 0; i < count; ++i) {
    fits.push_back(dot(directions[i].data(), at.mean.data(), size) / at.noise);
    for (Index j = 0; j <= i; ++j) {
      double& entry = hessian(i, j);
      if (blocks[i] == blocks[j]) entry += dot(directions[i].data(), directions[j].data(), size);
      entry = entry / at.noise - (problem.known_noise ? 0 : fits[i] * fits[j] / problem.contrasts);
      entry *= factors[i] * factors[j];
    }
    hessian(i, i) = std::max(hessian(i, i) * (1 + 1e-6), least[i]);
  }
  mirror_lower(hessian);
}

Variances ScoringStep::take(double fraction) const {
  Variances result = variances_;
  for (Index m = 0; m < std::ssize(moving_); ++m) {
    const Moving& moving = moving_[m];
    EigenDecomposition& variance = result[moving.component];
    Matrix next = model_.ranges[m].unpack(step_);
    for (Index a = 0; a < next.rows(); ++a) {
      for (Index b = 0; b < next.rows(); ++b) {
        const double change = fraction * next(a, b) / (moving.scales[a] * moving.scales[b]);
        next(a, b) = (a == b ? ratio_at(change, moving.part) : change) *
                     std::sqrt(variance.values[a] * variance.values[b]);
      }
    }
    sandwich_each(transposed(variance.vectors), next.data(), 1);
    variance = settle_variance(std::move(next));
  }
  return result;
}

}  // namespace pacbayes::additive
