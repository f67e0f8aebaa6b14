#include "pacbayes/regression/prediction.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/rows/panel.hpp"
#include "regression/student_mixture.hpp"
#include "regression/variance_mixture.hpp"

namespace pacbayes {
namespace {

// Calls visit(panel, begin) for each block of centred rows, where visit = make_visitor(capacity)
// is made once for each worker and so can own buffers.
template <class MakeVisitor>
void for_centred_blocks(const Posterior& posterior, const Rows& x, const Execution& execution,
                        const MakeVisitor& make_visitor) {
  if (x.columns() != posterior.features()) {
    throw InputError("X has " + std::to_string(x.columns()) + " columns, but the model has " +
                     std::to_string(posterior.features()));
  }
  const Index capacity = std::min(Panel::default_capacity, x.size());
  const Index chunk_rows = Panel::default_capacity * (x.columns() > 64 ? 4 : 32);
  const Index chunks = ceil_divide(x.size(), chunk_rows);
  struct Worker {
    Panel panel;
    decltype(make_visitor(capacity)) visit;
  };
  std::vector<std::unique_ptr<Worker>> workers(execution.workers(chunks));
  parallel_for({static_cast<int>(workers.size())}, chunks, [&](Index chunk, int number) {
    auto& worker = workers[number];
    if (!worker) worker.reset(new Worker{Panel(x.columns(), capacity), make_visitor(capacity)});
    const Index end = std::min(x.size(), (chunk + 1) * chunk_rows);
    for (Index begin = chunk * chunk_rows; begin < end; begin += capacity) {
      checkpoint();
      worker->panel.load(x, begin, std::min(capacity, end - begin), posterior.centre().data());
      worker->visit(worker->panel, begin);
    }
  });
}

// Any bad value in a row reaches its results, so only they need checking.
void require_finite_results(const Panel& results, const Rows& x, Index begin) {
  for (Index k = 0; k < results.columns(); ++k) {
    const double* values = results.column(k);
    if (std::isfinite(dot(values, values, results.size()))) continue;
    for (Index i = 0; i < results.size(); ++i) {
      if (std::isfinite(values[i])) continue;
      x.slice(0, begin + results.size()).require_finite("X");
      throw LocatedError("the prediction is too large for doubles", "X", begin + i, {});
    }
  }
}

Matrix as_row(const std::vector<double>& values) {
  Matrix row(1, std::ssize(values));
  std::ranges::copy(values, row.data());
  return row;
}

// What an interval is for, beside w . (a row of the panel).
struct Quantity {
  double levels;  // how many times it counts the level
  bool with_noise;
};

// Intervals for one target. Each thread brings its own buffers.
class IntervalSolver {
 public:
  IntervalSolver(const Posterior& posterior, Index target, double level)
      : fit_(posterior.target(target)),
        level_(posterior.level(target)),
        coefficients_(as_row(fit_.coefficients)),
        mixture_(integrate_variances(posterior, target)),
        quantile_(mixture_.degrees > 0 ? mixture_.degrees : 1, (1 - level) / 2, mixture_.weights) {}

  struct Buffers {
    Panel mean, coordinates, changes, variances;
  };

  Buffers buffers(Index capacity) const {
    const Index components = std::ssize(mixture_.weights);
    return {Panel(1, capacity), Panel(fit_.spectrum->directions(), capacity),
            Panel(components, capacity), Panel(components, capacity)};
  }

  void project(const Panel& rows, Buffers& buffers) const {
    rows.multiply(coefficients_, buffers.mean);
    rows.multiply(fit_.spectrum->basis(), buffers.coordinates);
    buffers.coordinates.multiply(mixture_.mean_changes, buffers.changes);
    buffers.coordinates.square();
    buffers.coordinates.multiply(mixture_.variances, buffers.variances);
  }

  // Writes the projected rows' intervals `step` apart.
  void solve(const Buffers& buffers, Quantity quantity, double* lower, double* upper,
             Index step) const {
    std::vector<double> locations(mixture_.weights.size()), scales(locations.size());
    for (Index i = 0; i < buffers.mean.size(); ++i) {
      for (Index k = 0; k < std::ssize(locations); ++k) {
        locations[k] = buffers.changes.column(k)[i];
        scales[k] = std::sqrt(buffers.variances.column(k)[i] +
                              quantity.levels * quantity.levels * mixture_.level_variances[k] +
                              (quantity.with_noise ? mixture_.noise_variances[k] : 0));
      }
      const double mean = buffers.mean.column(0)[i] + quantity.levels * level_;
      const bool bounded = mixture_.degrees > 0;
      lower[i * step] = bounded ? mean - quantile_(locations, scales, -1) : -infinity;
      upper[i * step] = bounded ? mean + quantile_(locations, scales, 1) : infinity;
    }
  }

 private:
  const TargetFit& fit_;
  double level_;
  Matrix coefficients_;
  VarianceMixture mixture_;
  MixtureQuantile quantile_;
};

void require_level(double level) {
  require(level > 0 && level < 1, "level", "between 0 and 1", level);
}

// The variance of each target's regression function about its level.
class SpreadBuffers {
 public:
  SpreadBuffers(const Posterior& posterior, Index capacity)
      : posterior_(posterior),
        coordinates_(posterior.features(), capacity),
        variance_(1, capacity) {
    for (Index k = 0; k < posterior.targets(); ++k) {
      variances_.push_back(as_row(posterior.target(k).coordinate_variances));
    }
  }

  // Targets come in order for each panel, so that a shared spectrum is applied once.
  const Panel& variance(const Panel& rows, Index k) {
    const auto& spectrum = posterior_.target(k).spectrum;
    if (k == 0 || spectrum != posterior_.target(k - 1).spectrum) {
      rows.multiply(spectrum->basis(), coordinates_);
      coordinates_.square();
    }
    coordinates_.multiply(variances_[k], variance_);
    return variance_;
  }

 private:
  const Posterior& posterior_;
  Panel coordinates_;
  Panel variance_;
  std::vector<Matrix> variances_;
};

}  // namespace

void predict(const Posterior& posterior, const Rows& x, double* mean, double* spread,
             const Execution& execution) {
  const Index targets = posterior.targets();
  Matrix coefficients(targets, posterior.features());
  for (Index k = 0; k < targets; ++k) {
    std::ranges::copy(posterior.target(k).coefficients, coefficients.row(k));
  }
  for_centred_blocks(posterior, x, execution, [&](Index capacity) {
    return [&, means = Panel(targets, capacity),
            buffers = spread ? std::make_unique<SpreadBuffers>(posterior, capacity) : nullptr](
               const Panel& rows, Index begin) mutable {
      rows.multiply(coefficients, means);
      require_finite_results(means, x, begin);
      for (Index k = 0; k < targets; ++k) {
        const Index first = begin * targets + k;
        const double level = posterior.level(k);
        for (Index i = 0; i < rows.size(); ++i)
          mean[first + i * targets] = level + means.column(k)[i];
        if (spread == nullptr) continue;
        const Panel& variance = buffers->variance(rows, k);
        require_finite_results(variance, x, begin);
        const double rest =
            posterior.target(k).variances.noise + posterior.target(k).level_variance;
        for (Index i = 0; i < rows.size(); ++i) {
          spread[first + i * targets] = std::sqrt(rest + variance.column(0)[i]);
        }
      }
    };
  });
}

void predict_interval(const Posterior& posterior, const Rows& x, double level, double* lower,
                      double* upper, const Execution& execution) {
  require_level(level);
  const Index targets = posterior.targets();
  for (Index k = 0; k < targets; ++k) {
    const IntervalSolver solver(posterior, k, level);
    for_centred_blocks(posterior, x, execution, [&](Index capacity) {
      return [&, buffers = solver.buffers(capacity)](const Panel& rows, Index begin) mutable {
        solver.project(rows, buffers);
        require_finite_results(buffers.mean, x, begin);
        require_finite_results(buffers.variances, x, begin);
        const Index first = begin * targets + k;
        solver.solve(buffers, {1, true}, lower + first, upper + first, targets);
      };
    });
  }
}

void combination_intervals(const Posterior& posterior, Matrix combinations, double level,
                           double* lower, double* upper) {
  require_level(level);
  const Index features = posterior.features(), targets = posterior.targets();
  const Index count = combinations.rows();
  if (combinations.columns() != features + 1) {
    throw InputError("a combination needs a multiplier for each coefficient and the intercept");
  }
  // The intercept is level - w . centre, and the level is independent of w.
  const auto levels = [&](Index i) { return combinations(i, features); };
  for (Index i = 0; i < count; ++i) {
    add_multiple(-levels(i), posterior.centre().data(), combinations.row(i), features);
  }
  constexpr Index bytes = sizeof(double);
  const auto* data = reinterpret_cast<const std::byte*>(combinations.data());
  const Rows slopes(count, {{data, features, (features + 1) * bytes, bytes, false}});
  Panel panel(features);
  for (Index k = 0; k < targets; ++k) {
    const IntervalSolver solver(posterior, k, level);
    IntervalSolver::Buffers buffers = solver.buffers(panel.capacity());
    for (Index begin = 0, end = 0; begin < count; begin = end) {
      checkpoint();
      // The rows of a panel count the level alike.
      const Index limit = std::min(count, begin + panel.capacity());
      end = begin + 1;
      while (end < limit && levels(end) == levels(begin)) ++end;
      panel.load(slopes, begin, end - begin);
      solver.project(panel, buffers);
      const Index first = begin * targets + k;
      solver.solve(buffers, {levels(begin), false}, lower + first, upper + first, targets);
    }
  }
}

void coefficient_intervals(const Posterior& posterior, double level, double* lower, double* upper) {
  Matrix identity(posterior.features() + 1, posterior.features() + 1);
  for (Index j = 0; j < identity.rows(); ++j) identity(j, j) = 1;
  combination_intervals(posterior, std::move(identity), level, lower, upper);
}

}  // namespace pacbayes
