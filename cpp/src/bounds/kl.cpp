// The binary kl and its inverses.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>

#include "bounds/checks.hpp"
#include "bounds/special.hpp"
#include "pacbayes/bounds/bounds.hpp"

namespace pacbayes::bounds {
namespace {

constexpr double roundoff = 0x1p-53;

// The neighbours of a double that is not negative.
double next_up(double x) { return std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) + 1); }
double next_down(double x) {
  return x > 0.0 ? std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) - 1) : 0.0;
}

// Of two outcomes with probabilities a and b = 1 - a, the first shrinks to a e^-t. Returns, rounded
// up, the t at which the kl reaches the budget. Both inverses are this one problem, and in t the kl
//   f(t) = a t - b ln(1 + moved / b),   moved = a (1 - e^-t),   f'(t) = moved / (b + moved)
// is convex, has no pole, and soon becomes a straight line. Because f(0) = 0, a relative error in
// f moves the root by no larger a relative error, so a margin on t covers the rounding in f.
double shrinkage(double a, double b, double budget) {
  budget = std::max(budget, std::numeric_limits<double>::min());
  const double least = budget / a;
  if (least > 40.0) {  // e^-t is below the roundoff: the asymptote is exact
    const double log_b = a < 0.5 ? std::log1p(-a) : std::log(std::max(b, roundoff * roundoff));
    return (least - b * log_b / a) * (1.0 + 6.0 * roundoff);
  }
  const double root_b = std::sqrt(b);
  const double expansion = std::sqrt(2.0 * least) * root_b + least * (1.0 + a) * (1.0 / 3);
  double t = std::clamp(expansion, least, least + root_b);

  // The start is within a third of the root, and each step quadruples the correct digits.
  for (int round = 0; round < 8; ++round) {
    const double bend = exp_remainder(-t);
    const double moved = a * (t < 1.0 ? t - bend : -std::expm1(-t));
    const double grown = b + moved;
    const double t_per_moved = t / moved;
    const double t_per_grown = t / grown;
    const double second = 0.5 * (b / grown) * (a - moved) * t_per_moved;
    const double third = second * (1.0 + a - moved) * t_per_grown * (1.0 / 3);
    const double miss = budget - a * bend - deviance(b, grown, moved);
    const double newton = miss * (1.0 / moved / t_per_grown);  // relative to t, like the other two
    t += t * newton * (1.0 - newton * (second - newton * (2.0 * second * second + third)));
    if (std::abs(newton) < 1e-4) {
      return t * (1.0 + 48.0 * roundoff);
    }
  }
  return least + root_b;  // never reached in tests; a proven upper bound all the same
}

}  // namespace

double binary_kl(double q, double p) {
  check_unit("q", q);
  check_unit("p", p);
  return deviance(q, p, p - q) + deviance(1.0 - q, 1.0 - p, q - p);
}

double discrete_kl(std::span<const double> q, std::span<const double> p) {
  if (q.size() != p.size()) {
    throw InputError("q and p must have one length; got " + std::to_string(q.size()) + " and " +
                     std::to_string(p.size()));
  }
  check_distribution("q", q);
  check_distribution("p", p);
  double total = 0.0;
  for (std::size_t i = 0; i < q.size(); ++i) {
    total += deviance(q[i], p[i], p[i] - q[i]);
  }
  return total;
}

double kl_inverse_upper(double risk, double budget) {
  check_unit("risk", risk);
  check_cost("budget", budget);
  if (budget == 0.0 || risk == 1.0) {
    return risk;
  }
  const double rest = 1.0 - risk;
  const double t = shrinkage(rest, risk, budget);
  const double p = t < 0.7 ? risk + rest * (t - exp_remainder(-t)) : 1.0 - rest * std::exp(-t);
  return std::min(next_up(p), 1.0);
}

double kl_inverse_lower(double risk, double budget) {
  check_unit("risk", risk);
  check_cost("budget", budget);
  if (budget == 0.0 || risk == 0.0) {
    return risk;
  }
  const double t = shrinkage(risk, 1.0 - risk, budget);
  return next_down(t < 0.7 ? risk - risk * (t - exp_remainder(-t)) : risk * std::exp(-t));
}

KlSlopes kl_inverse_slopes(double risk, double budget) {
  const double value = kl_inverse_upper(risk, budget);
  if (value == 1.0) {
    return {.value = value, .by_risk = 0.0, .by_budget = 0.0};
  }
  const double q = std::max(risk, 1e-300);
  const double p = std::max(value, next_up(q));
  const double by_budget = p * (1.0 - p) / (p - q);
  const double log_odds_ratio = std::log1p((p - q) / q) + std::log1p((p - q) / (1.0 - p));
  return {.value = value,
          .by_risk = p < 1.0 ? by_budget * log_odds_ratio : 0.0,
          .by_budget = by_budget};
}

}  // namespace pacbayes::bounds
