#include "regression/mixture_pair.hpp"

#include <algorithm>
#include <cmath>

namespace pacbayes {

MixturePair::MixturePair(const VarianceMixture& whole, const Spectrum& spectrum, double quantile)
    : reach_(1 + quantile) {
  const Index size = whole.size(), directions = whole.variances.columns();
  const auto average = [&](const auto& value) {
    double sum = 0;
    for (Index k = 0; k < size; ++k) sum += whole.weights[k] * value(k);
    return sum;
  };
  const double singular_value = size > 1 ? std::ranges::max(spectrum.singular_values) : 0;
  std::vector<double> x(size);
  for (Index k = 0; k < size; ++k) x[k] = 1 / (1 + std::pow(whole.ratios[k] * singular_value, 2));
  const double centre = average([&](Index k) { return x[k]; });
  const double deviation = std::sqrt(average([&](Index k) { return std::pow(x[k] - centre, 2); }));
  for (double& value : x) value = (value - centre) / deviation;
  const double skew = average([&](Index k) { return std::pow(x[k], 3); });
  root_kurtosis_ = std::sqrt(average([&](Index k) { return std::pow(x[k], 4); }));
  gap_ = std::hypot(skew, 2);
  const double low = (skew - gap_) / 2, high = (skew + gap_) / 2;

  const auto line = [&](const double* values, Index step) {
    const double level = average([&](Index k) { return values[k * step]; });
    const double slope = average([&](Index k) { return (values[k * step] - level) * x[k]; });
    const double residual =
        average([&](Index k) { return std::pow(values[k * step] - level - slope * x[k], 2); });
    return std::vector{level + slope * low, level + slope * high, std::sqrt(residual)};
  };
  pair_.degrees = whole.degrees;
  pair_.weights = {high / gap_, -low / gap_};
  pair_.prior_variances = line(whole.prior_variances.data(), 1);
  pair_.noise_variances = line(whole.noise_variances.data(), 1);
  pair_.level_variances = line(whole.level_variances.data(), 1);
  pair_.mean_changes = pair_.variances = Matrix(3, directions);
  for (Index i = 0; i < directions; ++i) {
    const std::vector<double> changes = line(whole.mean_changes.data() + i, directions),
                              variances = line(whole.variances.data() + i, directions);
    for (Index k = 0; k < 3; ++k) {
      pair_.mean_changes(k, i) = changes[k];
      pair_.variances(k, i) = variances[k];
    }
    if (changes[2] == 0) continue;
    // This sum bounds any row's, by the Cauchy-Schwarz inequality.
    residual_shift_ += changes[2] * changes[2] / mean(variances[0], variances[1]);
  }
}

bool MixturePair::suffices(Component first, Component second, double residual_variance) const {
  const double variance = mean(first.second, second.second);
  const double noise = mean(pair_.noise_variances[0], pair_.noise_variances[1]);
  const double of_mean = std::abs(1 - noise / variance);
  const double slope = (std::abs(second.first - first.first) / std::sqrt(variance) +
                        reach_ * std::abs(second.second - first.second) / variance) *
                       reach_ / gap_;
  const double residual =
      reach_ * (std::sqrt(residual_shift_ * of_mean) + reach_ * residual_variance / variance);
  // This is NaN, and so false, with a single component or a variance that is not finite.
  return slope * slope * root_kurtosis_ + residual < 3e-4;
}

bool MixturePair::suffices_at_centre() const {
  const auto variance = [&](Index k) {
    return pair_.noise_variances[k] + pair_.level_variances[k];
  };
  return suffices({0, variance(0)}, {0, variance(1)}, variance(2));
}

}  // namespace pacbayes
