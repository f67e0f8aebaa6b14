#include <cmath>
#include <vector>

#include "check.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/selection/selection.hpp"

namespace pacbayes::tests {
namespace {

constexpr Index features = 9;

// The target depends strongly on column 1, and weakly on column 4.
Statistics planted_statistics() {
  const Matrix x = normal_matrix(60, features, 1);
  Matrix y = normal_matrix(60, 1, 2);
  for (Index i = 0; i < x.rows(); ++i) y(i, 0) += 2 + 1.5 * x(i, 1) - 0.3 * x(i, 4);
  Statistics statistics;
  statistics.update(rows_of(x), rows_of(y));
  return statistics;
}

void test_against_a_posterior_for_each_subset(Prior prior) {
  const Statistics statistics = planted_statistics();
  SelectionOptions options;
  PosteriorOptions single;
  options.prior = single.prior = prior;
  if (prior != Prior::g) {
    options.prior_variances = {single.prior_variance.emplace(0.5)};
    options.noise_variances = {single.noise_variance.emplace(1.2)};
  }
  double total = 0;
  std::vector<double> inclusion(features), mean(features);
  for (Index bits = 0; bits < 1 << features; ++bits) {
    ColumnSet columns(features, -1);
    for (Index j = 0; j < features; ++j) columns[j] = (bits >> j & 1) != 0 ? j : -1;
    const Posterior posterior(statistics.remap(columns, {&features, 1}), single);
    const TargetFit& fit = posterior.target(0);
    const double evidence = std::exp(fit.terms.log_evidence);
    total += evidence;
    for (Index j = 0; j < features; ++j) {
      inclusion[j] += columns[j] >= 0 ? evidence : 0;
      mean[j] += evidence * fit.coefficients[j];
    }
  }
  const Selection found = select(statistics, options, {3});
  check_near(found.log_evidence, std::log(total / (1 << features)), 1e-9, "the total evidence");
  for (Index j = 0; j < features; ++j) {
    check_near(found.inclusion_probabilities[j], inclusion[j] / total, 1e-9, "an inclusion");
    check_near(found.average.mean()[j], mean[j] / total, 1e-9, "an averaged coefficient");
  }
}

void test_search() {
  const Statistics statistics = planted_statistics();
  SelectionOptions options;
  const Selection exact = select(statistics, options);
  options.candidates = Candidates::search;
  options.scans = 2000;
  const Selection one = select(statistics, options, {1}), three = select(statistics, options, {3});
  check(one.inclusion_probabilities == three.inclusion_probabilities, "threads change no bit");
  check(one.models[0].columns == exact.models[0].columns, "the search finds the best model");
  for (Index j = 0; j < features; ++j) {
    check_near(one.inclusion_probabilities[j], exact.inclusion_probabilities[j], 0.05,
               "a sampled inclusion");
  }
}

void test_groups_enter_whole() {
  SelectionOptions options;
  options.groups = {0, 1, 1, 2, 3, 4, 5, 6, 7};
  const Selection found = select(planted_statistics(), options);
  check(found.inclusion_probabilities[2] > 0.99, "a column follows its group");
  check_near(found.log_model_count, 8 * std::log(2.0), 1e-12, "the number of subsets of groups");
}

void test_too_many_subsets_are_refused() {
  SelectionOptions options;
  options.candidates = Candidates::subsets;
  bool refused = false;
  try {
    require_feasible(options, max_enumerated_groups + 1);
  } catch (const InputError&) {
    refused = true;
  }
  check(refused, "too many subsets are refused");
}

}  // namespace

void run_tests() {
  test_against_a_posterior_for_each_subset(Prior::g);
  test_against_a_posterior_for_each_subset(Prior::scaled);
  test_search();
  test_groups_enter_whole();
  test_too_many_subsets_are_refused();
}

}  // namespace pacbayes::tests
