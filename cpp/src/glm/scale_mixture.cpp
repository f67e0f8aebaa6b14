#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/glm/logistic.hpp"

namespace pacbayes {
namespace {

// Minus the logarithm of 1 / ((k + 1)(k + 2)), which sums to 1 over k >= 0.
double counting_cost(double k) { return std::log((k + 1) * (k + 2)); }

// For `count` weights whose second moments add up to `moment` and whose prior variance is 4^j: the
// terms of the KL that depend on j, plus the price of j, at the best j.
double least_scale_cost(double moment, double count) {
  constexpr int widest = 500;
  double least = std::numeric_limits<double>::infinity();
  for (int j = -widest; j <= widest; ++j) {
    const double price = counting_cost(std::abs(j)) + std::log(1.5);
    least = std::min(least, std::ldexp(moment, -2 * j) / 2 + count * j * std::numbers::ln2 + price);
  }
  return least;
}

// The price of saying which `zeros` of the weights are exactly zero.
double support_cost(Index zeros, Index weights) {
  double cost = counting_cost(static_cast<double>(zeros));
  for (Index i = 0; i < zeros; ++i) {
    cost += std::log(static_cast<double>(weights - i) / static_cast<double>(i + 1));
  }
  return cost;
}

}  // namespace

double divergence_from_scale_mixture(const LinearModel& posterior) {
  const LinearModel raw = posterior.about(std::vector<double>(posterior.features()));
  const Index weights = raw.features() + 1;
  std::vector<double> moments;
  // Unshifting is a shear, so the determinant is still that of the triangular factor.
  double log_volume = 0;
  bool triangular = true;
  for (Index j = 0; j < weights; ++j) {
    const Index diagonal = std::ssize(moments);
    double moment = raw.mean()[j] * raw.mean()[j];
    bool used = raw.mean()[j] != 0;
    for (Index k = 0; k < raw.rank(); ++k) {
      moment += raw.factor()(k, j) * raw.factor()(k, j);
      used = used || raw.factor()(k, j) != 0;
      triangular = triangular && (k >= diagonal || posterior.factor()(k, j) == 0);
    }
    if (!used) continue;
    if (diagonal < raw.rank()) log_volume += std::log(std::abs(posterior.factor()(diagonal, j)));
    moments.push_back(moment);
  }
  if (!triangular || std::ssize(moments) != raw.rank()) {
    throw InputError("the posterior's factor is not triangular");
  }
  const auto count = static_cast<double>(raw.rank());
  const double shared =
      least_scale_cost(std::accumulate(moments.begin(), moments.end(), 0.0), count);
  double separate = 0;
  for (const double moment : moments) separate += least_scale_cost(moment, 1);
  return std::min(shared, separate) + std::numbers::ln2 - count / 2 - log_volume +
         support_cost(weights - raw.rank(), weights);
}

}  // namespace pacbayes
