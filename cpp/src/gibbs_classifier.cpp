#include "pacbayes/gibbs_classifier.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/classification.hpp"
#include "pacbayes/bounds.hpp"
#include "pacbayes/errors.hpp"
#include "pacbayes/minimise.hpp"
#include "pacbayes/spectrum.hpp"

namespace pacbayes {
namespace {

using Vector = std::vector<double>;
// What is minimised, and its slopes, as a function of the risk and the divergence.
using Objective = std::function<bounds::KlSlopes(double risk, double divergence)>;

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Candidate {
  Vector offsets;
  Vector log_spreads;
  double value = infinity;
};

double standard_divergence(const Vector& offsets, const Vector& log_spreads) {
  double sum = 0;
  for (std::size_t j = 0; j < offsets.size(); ++j) {
    sum += offsets[j] * offsets[j] + std::expm1(2 * log_spreads[j]) - 2 * log_spreads[j];
  }
  return std::max(sum / 2, 0.0);
}

// The rows in a prior's standard coordinates, times their labels' signs, packed once.
class WhitenedRows {
 public:
  WhitenedRows(const GaussianClassifier& prior, const Rows& x, const Rows& labels,
               const Execution& execution)
      : dimension_(prior.rank()), rows_(static_cast<double>(x.size())), execution_(execution) {
    require_one_per_row(labels, x, "y");
    require(x.size() > 0, "the number of rows", "positive", 0);
    ScoredBlock block(prior);
    Panel label_panel(1);
    for (Index begin = 0; begin < x.size(); begin += ScoredBlock::capacity) {
      block.load(x, begin);
      const Index count = block.design().size();
      label_panel.load(labels, begin, count);
      counts_.push_back(count);
      Panel& panel = panels_.emplace_back(dimension_ + 1, count);
      for (Index j = 0; j <= dimension_; ++j) {
        const double* source = j < dimension_ ? block.whitened().column(j) : block.means();
        for (Index i = 0; i < count; ++i) {
          panel.column(j)[i] = (2 * label_panel.column(0)[i] - 1) * source[i];
        }
      }
    }
  }

  Index dimension() const { return dimension_; }

  double mean_square(Index j) const {
    double sum = 0;
    for (std::size_t p = 0; p < panels_.size(); ++p) {
      sum += dot(panels_[p].column(j), panels_[p].column(j), counts_[p]);
    }
    return sum / rows_;
  }

  // The Gibbs risk's slopes in the offsets, then in the variances, and last the risk itself.
  Vector risk(double spread, const Vector& offsets, const Vector& variances) const {
    const Index per_task = ceil_divide(1024, dimension_ + 1);
    const Index panels = std::ssize(panels_);
    Vector total(2 * dimension_ + 1);
    ordered_reduce(
        execution_, ceil_divide(panels, per_task),
        [&](Index task, int /*worker*/) {
          checkpoint();
          Vector sums(total.size());
          double scratch[2 * ScoredBlock::capacity];
          for (Index p = task * per_task; p < std::min(panels, (task + 1) * per_task); ++p) {
            sums.back() += kernels::classification().gibbs_error(
                {panels_[p].column(0), panels_[p].stride(), dimension_, counts_[p], 1 / spread,
                 offsets.data(), variances.data(), scratch, sums.data(), &sums[dimension_]});
          }
          return sums;
        },
        [&](const Vector& sums) {
          add_multiple(1 / rows_, sums.data(), total.data(), std::ssize(total));
        });
    return total;
  }

 private:
  Index dimension_;
  double rows_;
  Execution execution_;
  std::vector<Panel> panels_;
  std::vector<Index> counts_;
};

// Offsets move in units of the start's spreads, which evens out the curvature.
Candidate improve(const WhitenedRows& rows, double spread, const Objective& objective,
                  const Candidate& start) {
  const Index size = rows.dimension();
  Candidate current = start;
  const auto evaluate = [&](std::span<const double> point, std::span<double> gradient) {
    Vector variances(size);
    for (Index j = 0; j < size; ++j) {
      current.offsets[j] = start.offsets[j] + std::exp(start.log_spreads[j]) * point[j];
      current.log_spreads[j] = start.log_spreads[j] + point[size + j];
      variances[j] = std::exp(2 * current.log_spreads[j]);
    }
    const Vector risk = rows.risk(spread, current.offsets, variances);
    const double divergence = standard_divergence(current.offsets, current.log_spreads);
    if (!std::isfinite(risk.back() + divergence)) return current.value = infinity;
    const auto [value, by_risk, by_divergence] = objective(std::min(risk.back(), 1.0), divergence);
    for (Index j = 0; j < size; ++j) {
      gradient[j] =
          std::exp(start.log_spreads[j]) * (by_risk * risk[j] + by_divergence * current.offsets[j]);
      gradient[size + j] =
          by_risk * 2 * variances[j] * risk[size + j] + by_divergence * (variances[j] - 1);
    }
    return current.value = value;
  };
  Vector gradient(2 * size);
  evaluate(minimise_smooth(evaluate, Vector(2 * size), 100, 2e-5), gradient);
  return current;
}

GibbsPosterior posterior_of(const GaussianClassifier& prior, PriorComponent component,
                            Candidate best) {
  const Index weights = prior.features() + 1;
  Vector mean = prior.mean();
  Matrix factor(prior.rank(), weights);
  for (Index k = 0; k < prior.rank(); ++k) {
    const double* axis = prior.factor().row(k);
    add_multiple(component.spread * best.offsets[k], axis, mean.data(), weights);
    add_multiple(component.spread * std::exp(best.log_spreads[k]), axis, factor.row(k), weights);
  }
  return {{prior.shift(), std::move(mean), std::move(factor)},
          std::move(best.offsets),
          std::move(best.log_spreads),
          -std::log(component.mass)};
}

// The divergence is right only if the axes are orthonormal, so that is not left to trust.
void require_orthonormal(const Matrix& axes) {
  for (Index i = 0; i < axes.rows(); ++i) {
    checkpoint();
    for (Index j = 0; j <= i; ++j) {
      const double error = dot(axes.row(i), axes.row(j), axes.columns()) - (i == j ? 1 : 0);
      if (std::abs(error) < 1e-10) continue;
      throw NumericalError(
          "the columns differ too much in size for a data-free prior: bring them to similar "
          "sizes, or use a learnt prior");
    }
  }
}

// N(0, I) is the same in any orthonormal basis. Along the principal axes of the rows near the
// boundary, a diagonal posterior can follow their offsets, scales and correlations.
GaussianClassifier standard_prior(const GaussianClassifier& guess, const Rows& x,
                                  const Rows& labels, const Execution& execution) {
  Vector closeness(x.size());
  score_rows(guess, x, nullptr, closeness.data(), execution);
  for (double& score : closeness) score = std::exp(-std::min(std::abs(score), 20.0));
  const Rows weights = Rows::row_major(closeness.data(), x.size(), 1);
  const Vector ones(x.size(), 1.0);
  Statistics statistics;
  statistics.update(x.beside(Rows::row_major(ones.data(), x.size(), 1)), labels, &weights,
                    Precision::automatic, execution);
  Spectrum spectrum =
      decompose(NormalEquations(statistics, false), Vector(x.columns() + 1, 1.0), execution);
  require_orthonormal(spectrum.basis);
  return {Vector(x.columns()), Vector(x.columns() + 1), std::move(spectrum.basis)};
}

// A mean of the given length along `direction`, with noise of about a third of the typical score.
Candidate start_along(const WhitenedRows& rows, Vector direction, double length) {
  const Index size = rows.dimension();
  const double norm = std::sqrt(dot(direction.data(), direction.data(), size));
  Candidate start{Vector(size), Vector(size)};
  if (!(norm > 0 && norm < infinity)) return start;
  double score_variance = 0;
  for (Index j = 0; j < size; ++j) {
    start.offsets[j] = length * direction[j] / norm;
    score_variance += start.offsets[j] * start.offsets[j] * rows.mean_square(j);
  }
  const double noise_per_axis = score_variance / 9 / static_cast<double>(size);
  for (Index j = 0; j < size && noise_per_axis > 0; ++j) {
    start.log_spreads[j] = -std::log1p(rows.mean_square(j) / noise_per_axis) / 2;
  }
  return start;
}

}  // namespace

double GibbsPosterior::divergence() const {
  return standard_divergence(offsets, log_spreads) + component_cost;
}

DrawnClassifier draw_classifier(const GibbsPosterior& posterior, std::span<const double> noise) {
  const GaussianClassifier& gibbs = posterior.classifier;
  require(std::ssize(noise) == gibbs.rank(), "the noise's length", "the posterior's rank",
          static_cast<double>(noise.size()));
  Vector weights = gibbs.mean();
  double log_ratio = posterior.component_cost;
  for (Index k = 0; k < gibbs.rank(); ++k) {
    add_multiple(noise[k], gibbs.factor().row(k), weights.data(), std::ssize(weights));
    const double drawn = posterior.offsets[k] + std::exp(posterior.log_spreads[k]) * noise[k];
    log_ratio += (drawn * drawn - noise[k] * noise[k]) / 2 - posterior.log_spreads[k];
  }
  return {{gibbs.shift(), std::move(weights), Matrix(0, gibbs.features() + 1)},
          std::max(log_ratio, 0.0)};
}

double catoni_beta(double expected_risk, double rows, double delta) {
  require(expected_risk > 0, "the expected risk", "positive", expected_risk);
  const double risk = std::min(expected_risk, 0.5);
  const double bound = bounds::occam(risk, 1, rows, delta);
  return std::min(10.0, std::log(bound * (1 - risk)) - std::log(risk * (1 - bound)));
}

GibbsPosterior minimise_catoni_bound(const GaussianClassifier& laplace, const Rows& x,
                                     const Rows& labels, double beta, const Execution& execution) {
  require(beta > 0 && beta < infinity, "beta", "positive and finite", beta);
  const WhitenedRows rows(laplace, x, labels, execution);
  const double by_risk = beta * static_cast<double>(x.size());
  const Candidate prior{Vector(rows.dimension()), Vector(rows.dimension())};
  Candidate best = prior;
  PriorComponent best_component = learnt_prior_components[0];
  for (const PriorComponent component : learnt_prior_components) {
    // Catoni's bound increases with this sum.
    const auto objective = [&](double risk, double divergence) {
      return bounds::KlSlopes{by_risk * risk + divergence - std::log(component.mass), by_risk, 1};
    };
    Candidate candidate = improve(rows, component.spread, objective, prior);
    if (candidate.value < best.value) best = std::move(candidate), best_component = component;
  }
  return posterior_of(laplace, best_component, std::move(best));
}

GibbsPosterior minimise_kl_bound(const GaussianClassifier& guess, const Rows& x, const Rows& labels,
                                 double delta, const Execution& execution) {
  require(guess.features() == x.columns(), "the guess's number of features", "that of X",
          static_cast<double>(guess.features()));
  const GaussianClassifier prior = standard_prior(guess, x, labels, execution);
  const WhitenedRows rows(prior, x, labels, execution);
  const auto count = static_cast<double>(x.size());
  const double least_budget = bounds::kl_budget(0, count, delta);
  const auto objective = [&](double risk, double divergence) {
    bounds::KlSlopes slopes = bounds::kl_inverse_slopes(risk, least_budget + divergence / count);
    slopes.by_budget /= count;
    return slopes;
  };
  const Vector weights = guess.with_spread(0).unshifted().mean();
  Vector direction(prior.rank());
  for (Index k = 0; k < prior.rank(); ++k) {
    direction[k] = dot(prior.factor().row(k), weights.data(), std::ssize(weights));
  }
  Candidate best{Vector(prior.rank()), Vector(prior.rank())};
  // The bound is not convex, so it gets a cautious start and a bold one.
  for (const double length : {2.0, 8.0}) {
    const Candidate rough = improve(rows, 1, objective, start_along(rows, direction, length));
    Candidate candidate = improve(rows, 1, objective, rough);
    if (candidate.value < best.value) best = std::move(candidate);
  }
  return posterior_of(prior, {1, 1}, std::move(best));
}

}  // namespace pacbayes
