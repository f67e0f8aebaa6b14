// The kl inverse, the sweep and the voters' card, against scalar loops.
#include <algorithm>
#include <cmath>
#include <vector>

#include "check.hpp"
#include "pacbayes/bounds/bounds.hpp"
#include "pacbayes/certify/voters.hpp"
#include "pacbayes/regression/sweep.hpp"

namespace pacbayes::tests {
namespace {

void test_kl_inverse() {
  for (const double risk : {1e-9, 0.1, 0.5, 0.9}) {
    for (const double budget : {1e-12, 1e-3, 0.5}) {
      const double p = bounds::kl_inverse_upper(risk, budget);
      check(bounds::binary_kl(risk, p) >= budget, "the kl inverse is rounded up");
      check(bounds::binary_kl(risk, p * (1 - 1e-13)) < budget, "the kl inverse is tight");
    }
  }
  const auto slopes = bounds::kl_inverse_slopes(0.2, 0.1);
  const auto rise = [&](double risk, double budget) {
    return (bounds::kl_inverse_upper(risk, budget) - slopes.value) / 1e-7;
  };
  check_near(slopes.by_risk, rise(0.2 + 1e-7, 0.1), 1e-5, "the slope in the risk");
  check_near(slopes.by_budget, rise(0.2, 0.1 + 1e-7), 1e-5, "the slope in the budget");
}

void test_sweep() {
  const Matrix features = normal_matrix(3000, 7, 1), targets = normal_matrix(3000, 1, 2);
  const Rows x = rows_of(features), y = rows_of(targets);
  const std::vector<Index> stops{4, 30, 30, 900, 3000};
  PosteriorOptions options;
  options.prior_variance = options.noise_variance = 1;
  Sweep sweep(options);
  sweep.update(x, y, nullptr, stops, {3});
  for (std::size_t i = 0; i < stops.size(); ++i) {
    Statistics prefix;
    prefix.update(x.slice(0, stops[i]), y.slice(0, stops[i]));
    const TargetFit expected = Posterior(prefix, options).target(0);
    check_near(sweep.fits()[i].terms.kl, expected.terms.kl, 1e-10, "a prefix's KL");
    check_near(sweep.fits()[i].intercept, expected.intercept, 1e-10, "a prefix's intercept");
  }
}

void test_tally() {
  constexpr Index rows = 2001, count = 50;
  const Matrix predictions = normal_matrix(rows, count, 3);
  const std::vector<double> y(rows, 0.5);
  const voters::Scorecard card =
      voters::score_voters(rows_of(predictions), voters::Targets{y, {-1, 1}}, {}, true, {3});
  const auto error = [&](Index i, Index j) {
    return (std::clamp(predictions(i, j), -1.0, 1.0) - 0.5) / 2;
  };
  for (Index j = 0; j < count; ++j) {
    double sum = 0;
    for (Index i = 0; i < rows; ++i) sum += std::max(error(i, j) * error(i, 7), 0.0);
    check_near(card.tandem(7, j), sum / rows, 1e-13, "a pair's tandem loss");
  }
}

}  // namespace

void run_tests() {
  test_kl_inverse();
  test_sweep();
  test_tally();
}

}  // namespace pacbayes::tests
