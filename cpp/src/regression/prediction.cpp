#include "pacbayes/regression/prediction.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/linear/model_predictions.hpp"
#include "regression/level_fit.hpp"
#include "regression/mixture_intervals.hpp"
#include "regression/mixture_pair.hpp"

namespace pacbayes {
namespace {

// Calls visit(panel, begin) for each block of rows, where visit = make_visitor(capacity) is made
// once for each worker and so can own buffers.
template <class MakeVisitor>
void for_centred_blocks(const Posterior& posterior, const Rows& x, const Execution& execution,
                        const MakeVisitor& make_visitor) {
  const Index capacity = std::min(Panel::default_capacity, x.size());
  const Index chunk_rows = Panel::default_capacity * (x.columns() > 64 ? 4 : 32);
  const Index chunks = ceil_divide(x.size(), chunk_rows);
  struct Worker {
    CompactPanel panel;
    decltype(make_visitor(capacity)) visit;
  };
  std::vector<std::unique_ptr<Worker>> workers(execution.workers(chunks));
  parallel_for({static_cast<int>(workers.size())}, chunks, [&](Index chunk, int number) {
    auto& worker = workers[number];
    if (!worker) worker.reset(new Worker{CompactPanel(x, capacity), make_visitor(capacity)});
    const Index end = std::min(x.size(), (chunk + 1) * chunk_rows);
    for (Index begin = chunk * chunk_rows; begin < end; begin += capacity) {
      checkpoint();
      worker->panel.load(begin, std::min(capacity, end - begin), posterior.centre().data());
      worker->visit(worker->panel, begin);
    }
  });
}

// Any bad value in a row reaches its results, so only they need checking.
void require_finite_results(const double* values, Index size, const Rows& x, Index begin) {
  if (std::isfinite(dot(values, values, size))) return;
  for (Index i = 0; i < size; ++i) {
    if (std::isfinite(values[i])) continue;
    x.slice(0, begin + size).require_finite("X");
    throw LocatedError("the prediction is too large for doubles", "X", begin + i, {});
  }
}

void require_finite_results(const Panel& results, const Rows& x, Index begin) {
  for (Index k = 0; k < results.columns(); ++k) {
    require_finite_results(results.column(k), results.size(), x, begin);
  }
}

// The variance that each row owes to levels that the fit never saw.
class UnseenLevels {
 public:
  UnseenLevels(const Posterior& posterior, Index target, const Rows& x) {
    const TargetFit& fit = posterior.target(target);
    is_flat_ = fit.variances.prior == infinity;
    // The g prior gives a column that is orthogonal to the others this variance.
    const double unit = posterior.options().prior == Prior::g ? 1 / posterior.weight() : 1;
    for (const auto& [range, rows] : x.unseen_levels()) {
      per_row_.resize(x.size());
      const double variance = is_flat_ ? scatter(fit, range) : unit * mean_square_scale(fit, range);
      for (const Index row : rows) per_row_[row] += variance;
    }
  }

  double variance(Index row, double prior_variance) const {
    return per_row_.empty() ? 0 : per_row_[row] * (is_flat_ ? 1 : prior_variance);
  }

 private:
  static double mean_square_scale(const TargetFit& fit, LevelRange range) {
    const auto scales = std::span(fit.spectrum->scales).subspan(range.first, range.count);
    const auto free = std::ranges::count_if(scales, [](double scale) { return scale > 0; });
    return free > 0 ? dot(scales.data(), scales.data(), range.count) / static_cast<double>(free)
                    : 0;
  }

  // Least squares has no prior variance, so the levels' mean square about the reference stands in.
  static double scatter(const TargetFit& fit, LevelRange range) {
    const double* w = fit.coefficients.data() + range.first;
    return range.count > 0 ? dot(w, w, range.count) / static_cast<double>(range.count) : 0;
  }

  bool is_flat_;
  std::vector<double> per_row_;
};

// Each component's shift and variance, for a block of rows.
class ComponentPanels {
 public:
  ComponentPanels(const VarianceMixture& mixture, const UnseenLevels& unseen, Index capacity)
      : mixture_(mixture),
        unseen_(unseen),
        shifts_(mixture.variances.rows(), capacity),
        variances_(mixture.variances.rows(), capacity) {}

  // `coordinates` are the rows' in the spectrum, and are overwritten.
  const Panel& project(Panel& coordinates, Index begin) {
    begin_ = begin;
    coordinates.multiply(mixture_.mean_changes, shifts_);
    coordinates.square();
    coordinates.multiply(mixture_.variances, variances_);
    return variances_;
  }

  std::pair<double, double> operator()(Index i, Index k) const {
    return {shifts_.column(k)[i], variances_.column(k)[i] + mixture_.level_variances[k] +
                                      mixture_.noise_variances[k] +
                                      unseen_.variance(begin_ + i, mixture_.prior_variances[k])};
  }

 private:
  const VarianceMixture& mixture_;
  const UnseenLevels& unseen_;
  Panel shifts_, variances_;
  Index begin_ = 0;
};

void predict_means(const Posterior& posterior, const Rows& x, double* mean,
                   const Execution& execution) {
  const Index targets = posterior.targets();
  Matrix coefficients(targets, posterior.features());
  for (Index k = 0; k < targets; ++k) {
    std::ranges::copy(posterior.target(k).coefficients, coefficients.row(k));
  }
  const CentredProduct product(coefficients, posterior.centre(), x);
  for_centred_blocks(posterior, x, execution, [&](Index capacity) {
    return [&, means = Panel(targets, capacity)](const CompactPanel& rows, Index begin) mutable {
      product.apply(rows, means);
      require_finite_results(means, x, begin);
      for (Index k = 0; k < targets; ++k) {
        const double level = posterior.level(k);
        double* out = mean + begin * targets + k;
        for (Index i = 0; i < rows.size(); ++i) out[i * targets] = level + means.column(k)[i];
      }
    };
  });
}

// The spreads of the targets [first, end), which share one spectrum.
void spectral_spreads(const Posterior& posterior, Index first, Index end, const Rows& x,
                      double* spread, const Execution& execution) {
  const Matrix& basis = posterior.target(first).spectrum->basis();
  const CentredProduct product(basis, posterior.centre(), x);
  Matrix along(end - first, basis.rows());
  std::vector<UnseenLevels> unseen;
  for (Index k = first; k < end; ++k) {
    std::ranges::copy(posterior.target(k).coordinate_variances, along.row(k - first));
    unseen.emplace_back(posterior, k, x);
  }
  const Index targets = posterior.targets();
  for_centred_blocks(posterior, x, execution, [&](Index capacity) {
    return
        [&, coordinates = Panel(basis.rows(), capacity), variances = Panel(end - first, capacity)](
            const CompactPanel& rows, Index begin) mutable {
          product.apply(rows, coordinates);
          coordinates.square();
          coordinates.multiply(along, variances);
          require_finite_results(variances, x, begin);
          for (Index k = first; k < end; ++k) {
            const TargetFit& fit = posterior.target(k);
            const double rest = fit.variances.noise + fit.level_variance;
            for (Index i = 0; i < rows.size(); ++i) {
              spread[(begin + i) * targets + k] =
                  std::sqrt(rest + variances.column(k - first)[i] +
                            unseen[k - first].variance(begin + i, fit.variances.prior));
            }
          }
        };
  });
}

void level_spreads(const Posterior& posterior, Index target, const Rows& x, double* spread) {
  const TargetFit& fit = posterior.target(target);
  const UnseenLevels unseen(posterior, target, x);
  std::vector<double> leverages(x.size());
  fit.levels->factor(fit.levels->fitted.ratio).leverages(x, leverages.data());
  require_finite_results(leverages.data(), x.size(), x, 0);
  for (Index i = 0; i < x.size(); ++i) {
    spread[i * posterior.targets()] =
        std::sqrt(fit.variances.noise + fit.levels->fitted.noise * leverages[i] +
                  unseen.variance(i, fit.variances.prior));
  }
}

void spectral_intervals(const Posterior& posterior, Index target, const Rows& x, double level,
                        double* lower, double* upper, const Execution& execution) {
  const VarianceMixture mixture = integrate_variances(posterior, target);
  const MixtureIntervals intervals(mixture, level);
  const UnseenLevels unseen(posterior, target, x);
  const Spectrum& spectrum = *posterior.target(target).spectrum;
  const CentredProduct product(spectrum.basis(), posterior.centre(), x);
  const MixturePair pair(mixture, spectrum, intervals.standard_quantile());
  std::optional<MixtureIntervals> of_pair;
  if (pair.suffices_at_centre()) of_pair.emplace(pair.mixture(), level);
  const Index step = posterior.targets();
  for_centred_blocks(posterior, x, execution, [&](Index capacity) {
    return [&, coordinates = Panel(mixture.variances.columns(), capacity),
            all = ComponentPanels(mixture, unseen, capacity),
            two = ComponentPanels(pair.mixture(), unseen, capacity)](const CompactPanel& rows,
                                                                     Index begin) mutable {
      double *low = lower + begin * step, *high = upper + begin * step;
      bool is_easy[Panel::default_capacity] = {}, is_hard[Panel::default_capacity];
      if (of_pair) {
        product.apply(rows, coordinates);
        two.project(coordinates, begin);
        for (Index i = 0; i < rows.size(); ++i) {
          is_easy[i] = pair.suffices(two(i, 0), two(i, 1), two(i, 2).second);
        }
        of_pair->solve(rows.size(), two, low, high, step, is_easy);
      }
      std::transform(is_easy, is_easy + rows.size(), is_hard, std::logical_not());
      if (std::count(is_hard, is_hard + rows.size(), true) == 0) return;
      product.apply(rows, coordinates);
      require_finite_results(all.project(coordinates, begin), x, begin);
      intervals.solve(rows.size(), all, low, high, step, is_hard);
    };
  });
}

void level_intervals(const Posterior& posterior, Index target, const Rows& x, double level,
                     double* lower, double* upper, const Execution& execution) {
  const TargetFit& fit = posterior.target(target);
  const VarianceMixture& mixture = fit.levels->mixture();
  const MixtureIntervals intervals(mixture, level);
  const UnseenLevels unseen(posterior, target, x);
  // One factor is alive at a time, so each is made anew for each chunk of rows.
  const Index chunk = (Index{1} << 23) / mixture.size(), step = posterior.targets();
  for (Index begin = 0; begin < x.size(); begin += chunk) {
    const Rows rows = x.slice(begin, std::min(begin + chunk, x.size()));
    Matrix shifts(mixture.size(), rows.size()), variances = shifts;
    for (Index k = 0; k < mixture.size(); ++k) {
      const LevelPosterior component(fit, mixture, k);
      predict_draws({posterior.centre(), component.change}, {}, {}, rows, shifts.row(k), execution);
      component.factor.leverages(rows, variances.row(k));
      require_finite_results(variances.row(k), rows.size(), x, begin);
      for (Index i = 0; i < rows.size(); ++i) {
        variances(k, i) = component.noise * variances(k, i) + mixture.noise_variances[k] +
                          unseen.variance(begin + i, mixture.prior_variances[k]);
      }
    }
    constexpr Index task_rows = 4096;
    parallel_for(execution, ceil_divide(rows.size(), task_rows), [&](Index task, int) {
      const Index first = task * task_rows, at = (begin + first) * step;
      const auto component = [&](Index i, Index k) {
        return std::pair(shifts(k, first + i), variances(k, first + i));
      };
      intervals.solve(std::min(task_rows, rows.size() - first), component, lower + at, upper + at,
                      step);
    });
  }
}

}  // namespace

void predict(const Posterior& posterior, const Rows& x, double* mean, double* spread,
             const Execution& execution) {
  predict_means(posterior, x, mean, execution);
  for (Index k = 0, end = 1; spread != nullptr && k < posterior.targets(); k = end++) {
    if (posterior.target(k).levels) {
      level_spreads(posterior, k, x, spread + k);
      continue;
    }
    while (end < posterior.targets() &&
           posterior.target(end).spectrum == posterior.target(k).spectrum)
      ++end;
    spectral_spreads(posterior, k, end, x, spread, execution);
  }
}

void predict_interval(const Posterior& posterior, const Rows& x, double level, double* lower,
                      double* upper, const Execution& execution) {
  require(level > 0 && level < 1, "level", "between 0 and 1", level);
  predict_means(posterior, x, lower, execution);
  for (Index k = 0; k < posterior.targets(); ++k) {
    const auto solve = posterior.target(k).levels ? level_intervals : spectral_intervals;
    solve(posterior, k, x, level, lower + k, upper + k, execution);
  }
}

}  // namespace pacbayes
