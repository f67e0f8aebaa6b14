#include "pacbayes/certify/data_free.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/regression/spectrum.hpp"

namespace pacbayes {
namespace {

// Of x and a last column of ones, which carries the intercept under a prior of its own.
NormalEquations equations_with_constant(const Rows& x, const Rows& y, const Rows* weights,
                                        const Execution& execution) {
  const std::vector<double> ones(x.size(), 1.0);
  Statistics statistics;
  statistics.update(x.beside(Rows::row_major(ones.data(), x.size(), 1)), y, weights,
                    Precision::automatic, execution);
  return {statistics, false};
}

LinearModel centred_prior(Matrix axes) {
  const Index weights = axes.columns();
  return {std::vector<double>(weights - 1), std::vector<double>(weights), std::move(axes)};
}

// The power of `base`, within limits, that is nearest to `scale`.
double snap(double scale, double base, int least, int most) {
  const double exponent = scale > 0 ? std::round(std::log(scale) / std::log(base)) : least;
  return std::pow(base, std::clamp<double>(exponent, least, most));
}

Whitened ridge_posterior(const Spectrum& spectrum, double curvature) {
  const Index size = spectrum.directions();
  Whitened posterior{std::vector<double>(size), std::vector<double>(size)};
  for (Index i = 0; i < spectrum.rank(); ++i) {
    const double singular = spectrum.singular_values[i];
    const double precision = 1 + curvature * singular * singular;
    posterior.shift[i] = curvature * singular * spectrum.axes().projections(0, i) / precision;
    posterior.log_spread[i] = -std::log(precision) / 2;
  }
  return posterior;
}

// MacKay's update of the prior scale that weights [begin, end) share: their squared means over the
// number of them that the data determine.
double better_scale(const LinearModel& posterior, Index begin, Index end, double scale) {
  const auto squares = [&](const double* weights) {
    return dot(weights + begin, weights + begin, end - begin);
  };
  auto determined = static_cast<double>(end - begin);
  for (Index k = 0; k < posterior.rank(); ++k) {
    determined -= squares(posterior.factor().row(k)) / scale / scale;
  }
  return determined > 1e-9 ? std::sqrt(squares(posterior.mean().data()) / determined) : scale;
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

// Along the principal axes of the rows near the boundary, a diagonal posterior can follow their
// offsets, scales and correlations.
Matrix boundary_axes(const LinearModel& fit, const Rows& x, const Rows& labels,
                     const Execution& execution) {
  std::vector<double> closeness(x.size());
  predict_draws(fit, {}, {}, x, closeness.data(), execution);
  for (double& score : closeness) score = std::exp(-std::min(std::abs(score), 20.0));
  const Rows weights = Rows::row_major(closeness.data(), x.size(), 1);
  const Spectrum spectrum = decompose(equations_with_constant(x, labels, &weights, execution),
                                      std::vector<double>(x.columns() + 1, 1.0), execution);
  require_orthonormal(spectrum.basis());
  return spectrum.basis();
}

// A mean of the given length along `direction`, with noise of about a third of the typical score.
// `mean_squares` are those of the rows along each axis.
Whitened guess_along(const std::vector<double>& direction, const std::vector<double>& mean_squares,
                     double length) {
  const Index size = std::ssize(direction);
  const double norm = std::sqrt(dot(direction.data(), direction.data(), size));
  Whitened guess{std::vector<double>(size), std::vector<double>(size)};
  if (!std::isnormal(norm)) return guess;
  double score_variance = 0;
  for (Index j = 0; j < size; ++j) {
    guess.shift[j] = length * direction[j] / norm;
    score_variance += guess.shift[j] * guess.shift[j] * mean_squares[j];
  }
  const double noise_per_axis = score_variance / 9 / static_cast<double>(size);
  for (Index j = 0; j < size && noise_per_axis > 0; ++j) {
    guess.log_spread[j] = -std::log1p(mean_squares[j] / noise_per_axis) / 2;
  }
  return guess;
}

}  // namespace

DataFreeStart start_regression(const Rows& x, const Rows& y, double unit, bool tolerance_loss,
                               double beta, const Execution& execution) {
  require(unit > 0 && std::isfinite(unit), "the prior's unit", "positive and finite", unit);
  require(beta > 0 && std::isfinite(beta), "beta", "positive and finite", beta);
  const NormalEquations equations = equations_with_constant(x, y, nullptr, execution);
  const Index d = x.columns();
  const auto on_grid = [&](double coefficients, double intercept) {
    std::vector<double> scales(
        d + 1, unit * snap(coefficients / unit, 2, PriorGrid::least_a, PriorGrid::most_a));
    scales[d] = unit * snap(intercept / unit, 4, PriorGrid::least_b, PriorGrid::most_b);
    return scales;
  };

  constexpr int most_rounds = 8;
  constexpr double widest = std::numeric_limits<double>::infinity();
  std::vector<double> scales = on_grid(widest, widest);
  for (int round = 1;; ++round) {
    const Spectrum spectrum = decompose(equations, scales, Execution{1});
    // The tolerance loss of a noisy row curves most when the noise is about the tolerance.
    const double noise = std::sqrt(spectrum.residuals[0] / static_cast<double>(x.size()));
    const double bend = tolerance_loss ? 0.5 * std::pow(std::max(noise / unit, 1.0), -3) : 2;
    DataFreeStart start{centred_prior(spectrum.basis()),
                        {ridge_posterior(spectrum, beta * bend / unit / unit)}};
    const LinearModel posterior = start.guesses[0].applied_to(start.prior);
    std::vector<double> next = on_grid(better_scale(posterior, 0, d, scales[0]),
                                       better_scale(posterior, d, d + 1, scales[d]));
    if (next == scales || round == most_rounds) return start;
    scales = std::move(next);
  }
}

DataFreeStart start_classification(const LinearModel& fit, const Rows& x, const Rows& labels,
                                   const Execution& execution) {
  const LinearModel prior = centred_prior(boundary_axes(fit, x, labels, execution));
  const std::vector<double> weights = fit.with_spread(0).about(prior.centre()).mean();
  std::vector<double> direction(prior.rank()), mean_squares(prior.rank());
  for (Index k = 0; k < prior.rank(); ++k) {
    direction[k] = dot(prior.factor().row(k), weights.data(), std::ssize(weights));
  }
  for_each_block(prior, x, Execution{1}, [&](ModelBlock& block, Index /*begin*/) {
    for (Index k = 0; k < prior.rank(); ++k) {
      const double* values = block.whitened().column(k);
      mean_squares[k] += dot(values, values, block.size()) / static_cast<double>(x.size());
    }
  });
  // The bound is not convex, so it gets a cautious guess and a bold one.
  return {prior,
          {guess_along(direction, mean_squares, 2), guess_along(direction, mean_squares, 8)}};
}

}  // namespace pacbayes
