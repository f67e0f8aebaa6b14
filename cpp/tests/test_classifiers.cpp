#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "check.hpp"
#include "pacbayes/certify/data_free.hpp"
#include "pacbayes/certify/margin.hpp"
#include "pacbayes/glm/logistic.hpp"

namespace pacbayes::tests {
namespace {

constexpr Index rows = 9001;
constexpr Index features = 3;
constexpr Execution three_threads{3};

double normal_tail(double x) { return std::erfc(x / std::numbers::sqrt2) / 2; }

double score(const LinearModel& classifier, const double* weights, const double* row) {
  double sum = weights[features];
  for (Index j = 0; j < features; ++j) sum += weights[j] * (row[j] - classifier.centre()[j]);
  return sum;
}

double slow_gibbs_errors(const LinearModel& classifier, const Matrix& x, const Matrix& y) {
  double errors = 0;
  for (Index i = 0; i < rows; ++i) {
    double spread = 0;
    for (Index k = 0; k < classifier.rank(); ++k) {
      spread = std::hypot(spread, score(classifier, classifier.factor().row(k), x.row(i)));
    }
    const double mean = score(classifier, classifier.mean().data(), x.row(i));
    errors += normal_tail((2 * y(i, 0) - 1) * mean / spread);
  }
  return errors;
}

LinearModel checked_logistic_fit(const Matrix& x, const Matrix& y) {
  Statistics statistics;
  statistics.update(rows_of(x), rows_of(y));
  const auto pass = [&](const LinearModel& classifier) {
    return log_loss_terms(classifier, rows_of(x), rows_of(y), nullptr, three_threads);
  };
  LinearModel fit = fit_logistic(statistics, pass, {false, 1.0}).posterior;
  std::vector<double> probabilities(2 * rows);
  class_probabilities(fit.with_spread(0), rows_of(x), probabilities.data(), three_threads);
  double slope = fit.mean()[0];
  for (Index i = 0; i < rows; ++i) {
    const double positive = 1 / (1 + std::exp(-score(fit, fit.mean().data(), x.row(i))));
    check_near(probabilities[2 * i + 1], positive, 1e-12, "a class's probability");
    slope += (positive - y(i, 0)) * x(i, 0);
  }
  check_near(slope, 0, 1e-5, "the log posterior's slope at the MAP");
  return fit;
}

void check_margins(const Matrix& x, const Matrix& y) {
  const std::vector<double> weights{1, 0, 0};
  double expected = 0;
  for (Index i = 0; i < rows; ++i) {
    const double length = std::hypot(x(i, 0), x(i, 1), x(i, 2));
    expected += normal_tail(5 * (2 * y(i, 0) - 1) * x(i, 0) / length);
  }
  const std::vector<double> margins =
      normalised_margins(weights, 0, 0, rows_of(x), rows_of(y), three_threads);
  check_near(margin_errors(margins, 5), expected, 1e-8, "the margin posterior's errors");
}

}  // namespace

void run_tests() {
  const Matrix x = normal_matrix(rows, features, 1);
  Matrix y = normal_matrix(rows, 1, 2);
  for (Index i = 0; i < rows; ++i) y(i, 0) = 2 * x(i, 0) + y(i, 0) > 0.5 ? 1 : 0;

  const LinearModel laplace = checked_logistic_fit(x, y);
  const DataFreeStart start = start_classification(laplace, rows_of(x), rows_of(y), three_threads);
  const GaussianLoss loss = GaussianLoss::wrong_sign();
  const BoundMinimiser minimiser(start.prior, loss, rows_of(x), rows_of(y), three_threads);
  const LinearModel posterior =
      minimiser.minimise_seeger(start.guesses[0], rows, 0.05).posterior.applied_to(start.prior);
  std::vector<double> losses(rows);
  expected_losses(posterior, loss, rows_of(x), rows_of(y), losses.data(), three_threads);
  const double errors = std::accumulate(losses.begin(), losses.end(), 0.0);
  check_near(errors, slow_gibbs_errors(posterior, x, y), 1e-8, "Gibbs errors");
  check(errors < 0.16 * rows, "the posterior fits the rows");
  check_margins(x, y);
}

}  // namespace pacbayes::tests
