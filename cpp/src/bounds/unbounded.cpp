// PAC-Bayes bounds for losses without a range.
#include "pacbayes/bounds/unbounded.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "bounds/checks.hpp"

namespace pacbayes::bounds {
namespace {

// psi / lambda under the sub-gamma assumption.
double sub_gamma_gap(SubGamma tail, double lambda, double n) {
  const double room = std::fma(-tail.scale, lambda, n);
  return room > 0.0 ? 0.5 * (tail.variance * lambda / room) : infinity;
}

void check_tail(SubGamma tail) {
  check_cost("variance", tail.variance);
  check_size("scale", tail.scale);
}

// ln(prior * evidence) of each model.
std::vector<double> log_joints(std::span<const double> log_evidences,
                               std::span<const double> prior) {
  if (log_evidences.empty()) {
    throw InputError("log_evidences must hold at least one model");
  }
  if (!prior.empty() && prior.size() != log_evidences.size()) {
    throw InputError("prior must have one entry for each of the " +
                     std::to_string(log_evidences.size()) + " models; got " +
                     std::to_string(prior.size()));
  }
  const double log_total = std::log(prior.empty() ? static_cast<double>(log_evidences.size())
                                                  : check_distribution("prior", prior));
  std::vector<double> joints(log_evidences.size());
  for (std::size_t i = 0; i < joints.size(); ++i) {
    require(log_evidences[i] < infinity, "log_evidences", "below infinity", log_evidences[i]);
    joints[i] = log_evidences[i] + (prior.empty() ? 0.0 : std::log(prior[i])) - log_total;
  }
  return joints;
}

}  // namespace

double alquier(double risk, double kl, double delta, double lambda, double psi) {
  check_finite("risk", risk);
  check_positive("lam", lambda);
  check_cost("psi", psi);
  return risk + (complexity(kl, delta) + psi) / lambda;
}

double sub_gamma(double risk, double kl, double n, double delta, SubGamma tail, double lambda) {
  check_count("n", n);
  check_tail(tail);
  return alquier(risk, kl, delta, lambda, 0.0) + sub_gamma_gap(tail, lambda, n);
}

double sub_gamma_grid(double risk, double kl, double n, double delta, SubGamma tail) {
  check_finite("risk", risk);
  check_count("n", n);
  check_tail(tail);
  const int points = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n) - 1)) + 1;
  const double cost = complexity(kl, delta) + std::log(points);
  double slack = infinity;
  double lambda = 1.0;
  for (int j = 0; j < points; ++j) {
    slack = std::min(slack, cost / lambda + sub_gamma_gap(tail, lambda, n));
    lambda *= 2.0;
  }
  return risk + slack;
}

double sub_gamma_evidence(double log_evidence, double n, double delta, SubGamma tail) {
  require(log_evidence < infinity, "log_evidence", "below infinity", log_evidence);
  check_count("n", n);
  check_tail(tail);
  return (complexity(0.0, delta) - log_evidence) / n + sub_gamma_gap(tail, 1.0, 1.0);
}

double model_selection(std::span<const double> log_evidences, std::span<const double> prior,
                       double n, double delta, SubGamma tail) {
  return sub_gamma_evidence(std::ranges::max(log_joints(log_evidences, prior)), n, delta, tail);
}

double model_averaging(std::span<const double> log_evidences, std::span<const double> prior,
                       double n, double delta, SubGamma tail) {
  const std::vector<double> joints = log_joints(log_evidences, prior);
  const double best = std::ranges::max(joints);
  double sum = 0.0;
  for (const double joint : joints) {
    sum += joint == best ? 1.0 : std::exp(joint - best);  // best can be -infinity
  }
  return sub_gamma_evidence(best + std::log(sum), n, delta, tail);
}

double second_moment(double risk, double kl, double n, double delta, double moment) {
  check_cost("moment", moment);
  // Another theorem with the same formula: here the moment is averaged over the posterior.
  return sub_gamma_grid(risk, kl, n, delta, {.variance = moment, .scale = 0.0});
}

}  // namespace pacbayes::bounds
