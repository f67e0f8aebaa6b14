// Gaussian posteriors, and the converging bound for the Gaussian linear model.
#include "pacbayes/bounds/gaussian.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "bounds/gaussian_checks.hpp"
#include "bounds/special.hpp"
#include "pacbayes/algebra/dense_cholesky.hpp"
#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/matrix.hpp"

namespace pacbayes::bounds {
namespace {

void check_vector(const char* name, std::span<const double> values, Index size) {
  if (std::ssize(values) != size) {
    throw InputError(std::string(name) + " must have " + std::to_string(size) + " entries; got " +
                     std::to_string(values.size()));
  }
  for (const double value : values) check_finite(name, value);
}

Matrix symmetric_matrix(const char* name, std::span<const double> values, Index size) {
  if (std::ssize(values) != size * size) {
    throw InputError(std::string(name) + " must be " + std::to_string(size) + " x " +
                     std::to_string(size) + ", to match the mean; got " +
                     std::to_string(values.size()) + " entries");
  }
  check_vector(name, values, size * size);
  Matrix matrix(size, size);
  std::ranges::copy(values, matrix.data());
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < i; ++j) {
      const double scale = std::sqrt(std::abs(matrix(i, i))) * std::sqrt(std::abs(matrix(j, j)));
      if (std::abs(matrix(i, j) - matrix(j, i)) > 1e-6 * scale) {
        throw InputError(std::string(name) + " must be symmetric; it is not at row " +
                         std::to_string(i) + ", column " + std::to_string(j));
      }
    }
  }
  return matrix;
}

// Of matrix + jitter I. `complaint` is thrown if that is not positive definite.
DenseCholesky factorise(Matrix matrix, double jitter, const std::string& complaint) {
  for (Index i = 0; i < matrix.rows(); ++i) matrix(i, i) += jitter;
  Index row = 0;
  if (auto cholesky = DenseCholesky::factorise(std::move(matrix), 0, &row)) return *cholesky;
  throw InputError(complaint + "; it fails at row " + std::to_string(row));
}

// The square of L(j, j), without the rounding of its root.
double pivot(Gaussian gaussian, const DenseCholesky& cholesky, Index j) {
  const Matrix& lower = cholesky.lower();
  return gaussian.covariance[j * lower.rows() + j] - dot(lower.row(j), lower.row(j), j);
}

double squared_length(std::span<const double> v) { return dot(v.data(), v.data(), std::ssize(v)); }

double trace(const Matrix& matrix) {
  double sum = 0.0;
  for (Index i = 0; i < matrix.rows(); ++i) sum += matrix(i, i);
  return sum;
}

// At least the largest eigenvalue of a positive semi-definite matrix, and within a millionth of it:
// tr(S^m)^(1/m) falls towards it as m doubles, so stopping early errs on the safe side.
double spectral_norm(Matrix power) {
  const Index size = power.rows();
  double norm = trace(power);
  if (!(norm > 0.0 && norm < infinity)) return norm;
  double scale = norm;
  for (int doubling = 1; doubling <= 24; ++doubling) {
    std::for_each(power.data(), power.data() + size * size, [&](double& x) { x /= scale; });
    Matrix square(size, size);
    for (Index i = 0; i < size; ++i) {
      checkpoint();
      for (Index j = 0; j <= i; ++j) {
        square(i, j) = square(j, i) = dot(power.row(i), power.row(j), size);
      }
    }
    power = std::move(square);
    scale = trace(power);
    norm *= std::pow(scale, std::ldexp(1.0, -doubling));
    if (scale > 1.0 - 1e-15) break;
  }
  return norm;
}

Matrix posterior_covariance(Gaussian posterior) {
  const Index size = std::ssize(posterior.mean);
  check_vector("mean", posterior.mean, size);
  Matrix covariance = symmetric_matrix("covariance", posterior.covariance, size);
  factorise(covariance, 1e-9 * std::abs(trace(covariance)) + 1e-300,
            "covariance must be positive semi-definite");
  return covariance;
}

// The mean and variance, over the posterior, of a predictor's expected squared error.
std::pair<double, double> error_moments(const DataModel& model, Gaussian posterior,
                                        std::span<const double> true_coef) {
  check_model(model);
  const Matrix covariance = posterior_covariance(posterior);
  const Index size = covariance.rows();
  check_vector("true_coef", true_coef, size);
  std::vector<double> miss(posterior.mean.begin(), posterior.mean.end());
  add_multiple(-1.0, true_coef.data(), miss.data(), size);
  double along_miss = 0.0;
  for (Index i = 0; i < size; ++i)
    along_miss += miss[i] * dot(covariance.row(i), miss.data(), size);
  const double spread = 2.0 * squared_length(posterior.covariance) + 4.0 * along_miss;
  return {model.input_variance * (squared_length(miss) + trace(covariance)) + model.noise_variance,
          model.input_variance * (model.input_variance * spread)};
}

// The `moment` of second_moment, from the mean and variance of the expected squared error.
// A Gaussian residual needs 2 k^2 v^2 where the general theorem asks for 3 k^2 v^2.
double effective_moment(QuadraticLoss loss, double mean, double variance) {
  const double moment = 2.0 * loss.weight * (loss.weight * (mean * mean + std::abs(variance)));
  return std::isnan(moment) ? infinity : moment;  // NaN comes of an overflow
}

}  // namespace

double gaussian_kl(Gaussian q, Gaussian p) {
  const Index size = std::ssize(q.mean);
  check_vector("mean_q", q.mean, size);
  check_vector("mean_p", p.mean, size);
  const auto of_q = factorise(symmetric_matrix("cov_q", q.covariance, size), 0.0,
                              "cov_q must be positive definite");
  const auto of_p = factorise(symmetric_matrix("cov_p", p.covariance, size), 0.0,
                              "cov_p must be positive definite");

  // In the coordinates that whiten p, every term is positive, so nothing cancels.
  std::vector<double> v(q.mean.begin(), q.mean.end());
  add_multiple(-1.0, p.mean.data(), v.data(), size);
  of_p.whiten(v.data());
  double twice = squared_length(v);
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) v[i] = of_q.lower()(i, j);
    checkpoint();
    of_p.whiten(v.data(), j);
    twice += squared_length(std::span(v).subspan(j + 1));
    const double pivot_p = pivot(p, of_p, j), pivot_q = pivot(q, of_q, j);
    twice += deviance(pivot_p, pivot_q, pivot_q - pivot_p) / pivot_p;
  }
  return std::isnan(twice) ? infinity : 0.5 * twice;  // NaN comes of an overflow
}

QuadraticLoss quadratic_loss(std::optional<double> likelihood_variance) {
  if (!likelihood_variance) return {};
  check_positive("likelihood_variance", *likelihood_variance);
  return {.offset = 0.5 * std::log(2.0 * std::numbers::pi * *likelihood_variance),
          .weight = 0.5 / *likelihood_variance};
}

SubGamma squared_loss_constants(const DataModel& model, const IsotropicPrior& prior) {
  check_model(model);
  check_prior(prior);
  const double scale = 2.0 * model.loss.weight * model.input_variance * prior.variance;
  require(scale < 1.0, "the scale that prior_variance and input_variance give", "below 1", scale);
  const double distance = prior.dimension * prior.variance + prior.coef_norm * prior.coef_norm;
  const double error = model.input_variance * distance + (1.0 - scale) * model.noise_variance;
  return {.variance = 2.0 * model.loss.weight * error, .scale = scale};
}

double gaussian_risk(const DataModel& model, Gaussian posterior,
                     std::span<const double> true_coef) {
  return model.loss.offset + model.loss.weight * error_moments(model, posterior, true_coef).first;
}

double gaussian_linear(double risk, double kl, double n, double delta, const DataModel& model,
                       Gaussian posterior, std::span<const double> true_coef) {
  const auto [mean, variance] = error_moments(model, posterior, true_coef);
  check_risk(risk, model.loss);
  return second_moment(risk, kl, n, delta, effective_moment(model.loss, mean, variance));
}

double gaussian_linear(double risk, double kl, double n, double delta, const DataModel& model,
                       Gaussian posterior, double max_norm) {
  check_model(model);
  check_size("max_norm", max_norm);
  const Matrix covariance = posterior_covariance(posterior);
  const double reach = std::sqrt(squared_length(posterior.mean)) + max_norm;
  const double error = model.input_variance * (reach * reach + trace(covariance));
  return self_bounding(risk, kl, n, delta, model.input_variance, model.loss,
                       {.squared_error = error + model.noise_variance,
                        .trace_of_square = squared_length(posterior.covariance),
                        .spectral_norm = spectral_norm(covariance)});
}

double self_bounding(double risk, double kl, double n, double delta, double input_variance,
                     QuadraticLoss loss, PosteriorSpread spread) {
  check_loss(loss);
  check_risk(risk, loss);
  double error = spread.squared_error;
  double bound = infinity;
  for (int round = 0; round < 30; ++round) {
    const double variance = input_variance * (2.0 * input_variance * spread.trace_of_square +
                                              4.0 * spread.spectral_norm * error);
    bound = second_moment(risk, kl, n, delta, effective_moment(loss, error, variance));
    error = std::min(error, (bound - loss.offset) / loss.weight);
  }
  return bound;
}

}  // namespace pacbayes::bounds
