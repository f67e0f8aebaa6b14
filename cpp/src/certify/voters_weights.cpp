// The posteriors over a finite set of voters. The bounds hold for all weights at once, so nothing
// here bears on their validity, only on how tight they are.
#include <algorithm>
#include <cmath>
#include <utility>

#include "bounds/checks.hpp"
#include "pacbayes/certify/voters.hpp"

namespace pacbayes::voters {
namespace {

using Vector = std::vector<double>;

void check_length(const char* name, std::span<const double> values, Index voters) {
  require(std::ssize(values) == voters, name, "of one entry a voter", values.size());
}

// Proportional to prior * exp(-energy).
Vector boltzmann(std::span<const double> prior, const Vector& energy) {
  double least = infinity;
  for (std::size_t j = 0; j < prior.size(); ++j) {
    if (prior[j] > 0) least = std::min(least, energy[j]);
  }
  Vector weights(prior.size());
  double total = 0;
  for (std::size_t j = 0; j < prior.size(); ++j) {
    weights[j] = prior[j] > 0 ? prior[j] * std::exp(least - energy[j]) : 0.0;
    total += weights[j];
  }
  for (double& weight : weights) weight /= total;
  return weights;
}

Vector scaled(std::span<const double> values, double factor) {
  Vector result(values.size());
  add_multiple(factor, values.data(), result.data(), std::ssize(values));
  return result;
}

double mean_under(std::span<const double> weights, std::span<const double> losses) {
  return std::clamp(dot(weights.data(), losses.data(), std::ssize(weights)), 0.0, 1.0);
}

// Each voter's rate of erring together with a random one.
Vector joint_rates(const Scorecard& card, std::span<const double> weights) {
  check_length("weights", weights, card.tandem.rows());
  Vector rates(weights.size());
  for (Index j = 0; j < std::ssize(rates); ++j) {
    rates[j] = dot(card.tandem.row(j), weights.data(), std::ssize(weights));
  }
  return rates;
}

// A posterior's kl bound, and the inverse temperature at which risk and KL trade off there.
struct Score {
  double bound;
  double beta;
};

Score score(double risk, double kl, double n, double delta) {
  const auto slopes = bounds::kl_inverse_slopes(risk, bounds::kl_budget(kl, n, delta));
  return {slopes.value, slopes.by_budget > 0 ? n * (slopes.by_risk / slopes.by_budget) : 0.0};
}

// Every minimum of Seeger's bound is a soft-ERM posterior, so the search is over beta alone.
double best_beta(const Scorecard& card, std::span<const double> prior, double n, double delta) {
  const auto score_at = [&](double beta) {
    checkpoint();
    const Vector weights = soft_erm(card.risks, prior, beta);
    return score(gibbs_risk(card, weights), bounds::discrete_kl(weights, prior), n, delta);
  };
  double beta = 0;
  Score best = score_at(beta);
  const auto improves = [&](double candidate) {
    const Score found = score_at(candidate);
    if (!(found.bound < best.bound)) return false;
    best = found;
    beta = candidate;
    return true;
  };
  // There can be several minima: scan, then alternate between the best weights and the best beta.
  for (int step = 0; std::exp2(0.5 * step) < 100 * n; ++step) improves(std::exp2(0.5 * step));
  for (int round = 0; round < 200 && improves(best.beta); ++round) {
  }
  return beta;
}

struct TandemPoint {
  Vector energy;
  Vector weights;
  Vector rates;
  Score score;
};

TandemPoint tandem_point(const Scorecard& card, std::span<const double> prior, double delta,
                         Vector energy) {
  checkpoint();
  Vector weights = boltzmann(prior, energy);
  Vector rates = joint_rates(card, weights);
  const double kl = bounds::discrete_kl(weights, prior);
  const Score found = score(mean_under(weights, rates), 2 * kl, card.least_overlap, delta);
  return {std::move(energy), std::move(weights), std::move(rates), found};
}

// Mirror descent: at a stationary point, energy = beta * rates.
TandemPoint descend(const Scorecard& card, std::span<const double> prior, double delta,
                    Vector start) {
  TandemPoint point = tandem_point(card, prior, delta, std::move(start));
  double step = 0.5;
  for (int round = 0; round < 3000 && step > 1e-9; ++round) {
    Vector energy = scaled(point.energy, 1 - step);
    add_multiple(step * point.score.beta, point.rates.data(), energy.data(), std::ssize(energy));
    TandemPoint next = tandem_point(card, prior, delta, std::move(energy));
    const double gain = point.score.bound - next.score.bound;
    if (gain > 0) point = std::move(next);
    if (std::abs(gain) < 1e-11 * step * point.score.bound) break;
    step = gain > 0 ? std::min(1.0, 1.3 * step) : 0.4 * step;
  }
  return point;
}

}  // namespace

Vector soft_erm(std::span<const double> risks, std::span<const double> prior, double beta) {
  check_length("prior", prior, std::ssize(risks));
  bounds::check_distribution("prior", prior);
  bounds::check_size("beta", beta);
  return boltzmann(prior, scaled(risks, beta));
}

double gibbs_risk(const Scorecard& card, std::span<const double> weights) {
  check_length("weights", weights, std::ssize(card.risks));
  return mean_under(weights, card.risks);
}

double tandem_risk(const Scorecard& card, std::span<const double> weights) {
  return mean_under(weights, joint_rates(card, weights));
}

Vector minimise_gibbs(const Scorecard& card, std::span<const double> prior, double n,
                      double delta) {
  return soft_erm(card.risks, prior, best_beta(card, prior, n, delta));
}

Vector minimise_tandem(const Scorecard& card, std::span<const double> prior, double delta) {
  const double beta = best_beta(card, prior, card.least_overlap, delta);
  TandemPoint from_prior = descend(card, prior, delta, Vector(prior.size()));
  TandemPoint from_gibbs = descend(card, prior, delta, scaled(card.risks, beta));
  return std::move(from_gibbs.score.bound < from_prior.score.bound ? from_gibbs.weights
                                                                   : from_prior.weights);
}

}  // namespace pacbayes::voters
