// Bounds for a predictor scored on rows that it has not seen.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "bounds/checks.hpp"
#include "bounds/special.hpp"
#include "pacbayes/base/execution.hpp"
#include "pacbayes/bounds/bounds.hpp"

namespace pacbayes::bounds {
namespace {

// ln P(Binomial(n, p) = k) for k < n, in Loader's saddle-point form, which keeps its digits at any
// n.
double log_mass(double k, double n, double p) {
  if (k == 0.0) {
    return n * std::log1p(-p);
  }
  const double gap = std::fma(n, p, -k);
  return stirling_error(n) - stirling_error(k) - stirling_error(n - k) - deviance(k, n * p, gap) -
         deviance(n - k, n * (1.0 - p), -gap) +
         0.5 * std::log(n / (2.0 * std::numbers::pi * k * (n - k)));
}

// P(Binomial(n, p) <= k) / P(Binomial(n, p) = k).
double tail_per_mass(double k, double n, double p) {
  const double odds = (1.0 - p) / p;
  double sum = 1.0;
  double lost = 0.0;  // Kahan's correction: there can be millions of terms
  double term = 1.0;
  for (auto errors = static_cast<std::int64_t>(k); errors > 0 && term > 1e-24 * sum; --errors) {
    const auto count = static_cast<double>(errors);
    term *= odds * count / (n - count + 1.0);
    const double added = term + lost;
    const double total = sum + added;
    lost = added - (total - sum);
    sum = total;
  }
  return sum;
}

}  // namespace

double holdout_kl(double risk, double n, double delta) { return occam(risk, 0.0, n, delta); }

double holdout_binomial(double risk, double n, double delta) {
  check_unit("risk", risk);
  check_count("n", n);
  check_delta(delta);
  const double errors = std::round(risk * n);
  require(std::abs(risk * n - errors) <= 1e-6 + 1e-14 * errors, "risk * n",
          "a whole number of errors for the binomial bound", risk * n);
  if (errors == n) {
    return 1.0;
  }
  if (delta == 1.0) {
    return 0.0;
  }
  // The log tail is concave in p, so Newton's steps from Chernoff's bound stay above the root.
  const double target = std::log(delta) * (1.0 + 1e-14) - 1e-14;
  const double chernoff = holdout_kl(errors / n, n, delta);
  double p = std::min(chernoff, 1.0 - 0x1p-53);
  for (int round = 0; round < 200; ++round) {
    checkpoint();
    const double ratio = tail_per_mass(errors, n, p);
    const double miss = target - log_mass(errors, n, p) - std::log(ratio);
    const double step = miss * (1.0 - p) * ratio / (n - errors);
    if (!(step > 0x1p-54 * p && step < p)) {
      break;
    }
    p -= step;
  }
  return std::min(p * (1.0 + 0x1p-50), chernoff);
}

double product(double log_product, double n, double delta, double bet) {
  check_count("n", n);
  require(bet > 0.0 && bet <= 1.0, "bet", "in (0, 1]", bet);
  require(log_product <= 0.0, "log_product", "at most 0", log_product);
  return -std::expm1(-complexity(-log_product, delta) / n) / bet;
}

}  // namespace pacbayes::bounds
