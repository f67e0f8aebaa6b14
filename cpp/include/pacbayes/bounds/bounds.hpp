// Risk bounds for bounded losses. docs/bounds.md has the statements and their proofs.
//
// Throughout, `risk` is the posterior's mean loss on `n` independent, identically distributed rows,
// and `kl` is KL(posterior || prior) in nats, for a prior fixed before those rows. A result bounds
// the expected loss with probability at least 1 - delta, and is not clipped to the loss's range.
// Losses lie in [0, 1] unless a Range says otherwise, and n is a whole number.
// An argument out of range throws InputError, which names it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace pacbayes::bounds {

// KL(Bernoulli(q) || Bernoulli(p)), accurate to a few ulps even where q and p nearly agree.
double binary_kl(double q, double p);

// KL(q || p) of two probability vectors of one length.
double discrete_kl(std::span<const double> q, std::span<const double> p);

// The largest and the smallest p with binary_kl(risk, p) <= budget, rounded away from `risk`.
double kl_inverse_upper(double risk, double budget);
double kl_inverse_lower(double risk, double budget);

// The upper inverse and its partial derivatives, for optimisers. They are finite: where the
// true slope is not (risk or budget 0), it is taken at the nearest argument that has one.
struct KlSlopes {
  double value;
  double by_risk;
  double by_budget;
};
KlSlopes kl_inverse_slopes(double risk, double budget);

// E exp(n binary_kl(mean of n coin flips, their bias)), which lies in [sqrt(n), 2 sqrt(n)].
double xi(double n);

// What stands for xi(n) in the kl bound. `anytime` makes the bound hold for all n at once.
enum class Constant : std::uint8_t { xi, maurer, n_plus_1, n_minus_1, anytime };
enum class Relaxation : std::uint8_t { none, pinsker, refined_pinsker };

// The bound on binary_kl(risk, expected loss): (kl + ln(xi(n) / delta)) / n, or its variant.
double kl_budget(double kl, double n, double delta, Constant constant = Constant::xi);

double seeger(double risk, double kl, double n, double delta, Constant constant = Constant::xi,
              Relaxation relaxation = Relaxation::none);
double anytime(double risk, double kl, double n, double delta);

// For one member h of a countable class, with kl = -ln prior(h).
double occam(double risk, double kl, double n, double delta);

// For the posterior proportional to base measure * exp(-beta * mean loss), and no other.
// `as_printed` takes the lecture's 2 (n + 1) in place of xi(n).
double soft_erm(double risk, double n, double delta, double beta, bool as_printed = false);

// For the weighted plurality vote: from the Gibbs error, and from the rate at which two
// independent voters both err.
double majority_vote(double risk, double kl, double n, double delta);
double tandem_vote(double tandem_risk, double kl, double n, double delta);

// For a loss whose values are the increasing `levels`; rates[j] is how often it reaches
// levels[j + 1].
double split_kl(std::span<const double> rates, std::span<const double> levels, double kl, double n,
                double delta, Constant constant = Constant::xi);

struct Range {
  double lower = 0.0;
  double upper = 1.0;
};

// `beta` applies to the loss rescaled to [0, 1]. By default it is the paper's, upper - lower.
double catoni(double risk, double kl, double n, double delta, std::optional<double> beta,
              Range range = {});

// For the Bayes posterior, when the negative log likelihood lies in `range`.
double catoni_evidence(double log_evidence, double n, double delta, Range range);

// `as_printed` takes the paper's constant 1/2 in place of the sharp 1/8.
double hoeffding(double risk, double kl, double n, double delta, double lambda, Range range = {},
                 bool as_printed = false);

// For one predictor, chosen without the n rows. The binomial bound needs a 0-1 loss, so that
// risk * n is a whole number; it is exact, and rounded up.
double holdout_kl(double risk, double n, double delta);
double holdout_binomial(double risk, double n, double delta);

// Bounds the mean conditional risk of n losses, from log_product = sum of ln(1 - bet * loss).
// Each loss may come from a predictor trained on the rows before it. `bet` is fixed in advance.
double product(double log_product, double n, double delta, double bet);

}  // namespace pacbayes::bounds
