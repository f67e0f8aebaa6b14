#include <cmath>
#include <limits>
#include <vector>

#include "check.hpp"
#include "pacbayes/regression/prediction.hpp"

namespace pacbayes::tests {
namespace {

void test_known_fit() {
  const double x[] = {0, 1, 2, 3, 4}, y[] = {1, 3, 2, 5, 4}, far = 10;
  Statistics statistics;
  statistics.update(Rows::row_major(x, 5, 1), Rows::row_major(y, 5, 1));
  const Posterior posterior(statistics, {});
  check_near(posterior.target(0).coefficients[0], 0.65, 1e-12, "slope");
  check_near(posterior.target(0).terms.log_evidence, -6.87738546319, 1e-10, "log evidence");
  double lower = 0, upper = 0;
  predict_interval(posterior, Rows::row_major(&far, 1, 1), 0.95, &lower, &upper);
  check_near(lower, -0.5265, 1e-4, "lower end");
  check_near(upper, 15.4329, 1e-4, "upper end");
}

void test_wide_rows(Index size) {
  const Matrix x = normal_matrix(size, 70, 3), y = normal_matrix(size, 2, 4);
  PosteriorOptions options;
  options.prior_variance = 0.01;
  Statistics statistics;
  statistics.update(rows_of(x), rows_of(y));
  const Posterior expected(statistics, options);
  const auto found = Posterior::of_wide_rows(rows_of(x), rows_of(y), nullptr, options);
  check(found.has_value(), "independent rows take the n x n form");
  if (!found) return;
  check_near(found->target(1).terms.log_evidence, expected.target(1).terms.log_evidence, 1e-10,
             "its evidence");
  check_near(found->target(1).intercept, expected.target(1).intercept, 1e-10, "its intercept");
}

// Without LAPACK, as here, wide problems take the core's own decomposition.
void test_exact_fit(Index size, Index features) {
  const Matrix x = normal_matrix(size, features, 1), w = normal_matrix(1, features, 2);
  Matrix y(size, 1);
  for (Index i = 0; i < size; ++i) y(i, 0) = 3 + dot(x.row(i), w.data(), features);
  Statistics statistics;
  statistics.update(rows_of(x), rows_of(y));
  PosteriorOptions options;
  options.prior_variance = size > features ? std::numeric_limits<double>::infinity() : 1;
  options.noise_variance = 1e-20;
  const Posterior posterior(statistics, options);
  std::vector<double> mean(size), spread(size);
  predict(posterior, rows_of(x), mean.data(), spread.data(), {3});
  double leverage = 0;
  for (Index i = 0; i < size; ++i) {
    check_near(mean[i], y(i, 0), 1e-12, "an exact fit's prediction");
    leverage += spread[i] * spread[i] / 1e-20 - 1;
  }
  check_near(leverage, std::min(size, features + 1), 1e-5, "leverages sum to the rank");
}

// Wide enough for the eigenvectors, and the targets, to be shared among threads.
void test_leverages_of_a_noisy_fit() {
  constexpr Index size = 400, features = 141, targets = 3;
  const Matrix x = normal_matrix(size, features, 1), y = normal_matrix(size, targets, 2);
  Statistics statistics;
  statistics.update(rows_of(x), rows_of(y));
  PosteriorOptions options;
  options.prior_variance = std::numeric_limits<double>::infinity();
  options.noise_variance = 1;
  const Posterior posterior(statistics, options, {3});
  Matrix mean(size, targets), spread(size, targets);
  predict(posterior, rows_of(x), mean.data(), spread.data(), {3});
  double leverage = 0;
  for (Index i = 0; i < size; ++i) leverage += spread(i, 2) * spread(i, 2) - 1;
  check_near(leverage, features + 1, 1e-9, "a noisy fit's leverages sum to the rank");
}

}  // namespace

void run_tests() {
  test_known_fit();
  for (const Index size : {8, 35}) test_wide_rows(size);
  test_leverages_of_a_noisy_fit();
  test_exact_fit(20'000, 5);
  test_exact_fit(100, 50);
  test_exact_fit(45, 60);
}

}  // namespace pacbayes::tests
