// PAC-Bayes bounds for losses with a range.
#include <cmath>
#include <numbers>
#include <string>

#include "bounds/checks.hpp"
#include "bounds/special.hpp"
#include "pacbayes/bounds/bounds.hpp"

namespace pacbayes::bounds {
namespace {

// ln(sqrt(pi) Gamma(n + 1) / Gamma(n + 1/2)), the regret of the Krichevsky-Trofimov bettor.
double anytime_regret(double n) {
  return 0.5 * std::log(std::numbers::pi * n) + 2.0 * stirling_error(n) - stirling_error(2.0 * n);
}

double width_of(Range range) {
  check_finite("the lower end of loss_range", range.lower);
  const double width = range.upper - range.lower;
  require(width > 0.0 && width < infinity, "the upper end of loss_range",
          "finite and above the lower end", range.upper);
  return width;
}

void check_risk(double risk, Range range) {
  require(risk >= range.lower && risk <= range.upper, "risk", "within loss_range", risk);
}

double catoni_transform(double exponent, double beta, Range range) {
  return range.lower + (range.upper - range.lower) * (std::expm1(-exponent) / std::expm1(-beta));
}

}  // namespace

double xi(double n) {
  check_count("n", n);
  if (n >= 256.0) {  // Ramanujan's expansion; the next term is below the roundoff
    const double r = 1.0 / n;
    const double theta =
        1.0 / 3 + r * (4.0 / 135 - r * (8.0 / 2835 + r * (16.0 / 8505 - r * 8992.0 / 12629925)));
    return std::sqrt(0.5 * std::numbers::pi * n) * std::exp(stirling_error(n)) + 1.0 - theta;
  }
  double sum = 1.0;  // of prod_{i < j} (1 - i / n) over j = 0..n, from the inside out
  for (int remaining = 1; remaining <= static_cast<int>(n); ++remaining) {
    sum = 1.0 + sum * (remaining / n);
  }
  return sum;
}

double kl_budget(double kl, double n, double delta, Constant constant) {
  check_count("n", n);
  const double cost = complexity(kl, delta);
  switch (constant) {
    case Constant::xi:
      return (cost + std::log(xi(n))) / n;
    case Constant::maurer:
      return (cost + std::log(2.0 * std::sqrt(n))) / n;
    case Constant::n_plus_1:
      return (cost + std::log(n + 1.0)) / n;
    case Constant::n_minus_1:
      return n > 1.0 ? (cost + std::log(n)) / (n - 1.0) : infinity;
    case Constant::anytime:
      return (cost + anytime_regret(n)) / n;
  }
  throw InputError("unknown constant");
}

double seeger(double risk, double kl, double n, double delta, Constant constant,
              Relaxation relaxation) {
  check_unit("risk", risk);
  const double budget = kl_budget(kl, n, delta, constant);
  if (relaxation == Relaxation::none) {
    return kl_inverse_upper(risk, budget);
  }
  if (relaxation == Relaxation::pinsker || budget == infinity) {
    return risk + std::sqrt(0.5 * budget);
  }
  return risk + 2.0 * budget + std::sqrt(2.0 * risk * budget);
}

double anytime(double risk, double kl, double n, double delta) {
  return seeger(risk, kl, n, delta, Constant::anytime);
}

double occam(double risk, double kl, double n, double delta) {
  check_count("n", n);
  return kl_inverse_upper(risk, complexity(kl, delta) / n);
}

double soft_erm(double risk, double n, double delta, double beta, bool as_printed) {
  check_count("n", n);
  check_cost("beta", beta);
  const double cost = complexity(std::log(as_printed ? 2.0 * (n + 1.0) : xi(n)), delta);
  const double root = std::sqrt(cost) + beta / std::sqrt(2.0 * n);
  return kl_inverse_upper(risk, root * root / n);
}

double majority_vote(double risk, double kl, double n, double delta) {
  return 2.0 * seeger(risk, kl, n, delta);
}

double tandem_vote(double tandem_risk, double kl, double n, double delta) {
  check_cost("kl", kl);
  return 4.0 * seeger(tandem_risk, 2.0 * kl, n, delta);
}

double split_kl(std::span<const double> rates, std::span<const double> levels, double kl, double n,
                double delta, Constant constant) {
  if (rates.empty() || levels.size() != rates.size() + 1) {
    throw InputError("levels must have at least two entries, and one more than rates; got " +
                     std::to_string(levels.size()) + " levels and " + std::to_string(rates.size()) +
                     " rates");
  }
  check_cost("kl", kl);
  check_finite("levels", levels[0]);
  const double union_cost = std::log(static_cast<double>(rates.size()));
  const double budget = kl_budget(kl + union_cost, n, delta, constant);
  double bound = levels[0];
  for (std::size_t j = 0; j < rates.size(); ++j) {
    const double rise = levels[j + 1] - levels[j];
    require(rise > 0.0 && rise < infinity, "levels", "finite and increasing", levels[j + 1]);
    check_unit("rates", rates[j]);
    require(j == 0 || rates[j] <= rates[j - 1] + 1e-12, "rates",
            "decreasing, each the rate of losses at or above its level", rates[j]);
    bound += rise * kl_inverse_upper(rates[j], budget);
  }
  return bound;
}

double catoni(double risk, double kl, double n, double delta, std::optional<double> beta,
              Range range) {
  const double width = width_of(range);
  check_risk(risk, range);
  check_count("n", n);
  const double slope = beta.value_or(width);
  check_positive("beta", slope);
  const double exponent = slope * ((risk - range.lower) / width) + complexity(kl, delta) / n;
  return catoni_transform(exponent, slope, range);
}

double catoni_evidence(double log_evidence, double n, double delta, Range range) {
  const double width = width_of(range);
  check_count("n", n);
  const double excess = -std::fma(n, range.lower, log_evidence);
  require(excess >= -1e-12 * n * std::abs(range.lower) && log_evidence < infinity, "log_evidence",
          "at most -n times the lower end of loss_range", log_evidence);
  return catoni_transform(complexity(std::fmax(excess, 0.0), delta) / n, width, range);
}

double hoeffding(double risk, double kl, double n, double delta, double lambda, Range range,
                 bool as_printed) {
  const double width = width_of(range);
  check_risk(risk, range);
  check_count("n", n);
  check_positive("lam", lambda);
  return risk + complexity(kl, delta) / lambda +
         lambda * width * width / ((as_printed ? 2 : 8) * n);
}

}  // namespace pacbayes::bounds
