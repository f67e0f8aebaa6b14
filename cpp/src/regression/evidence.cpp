// With x_i = (ratio * singular value i)^2, the posterior keeps the share x_i / (1 + x_i) of the
// least-squares fit along direction i. Everything here is a sum over those shares.

#include "pacbayes/regression/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

Shrinkage shrinkage(std::span<const double> singular_values, std::span<const double> projections,
                    double least_residual, double ratio) {
  Shrinkage sums{.residual = least_residual};
  for (std::size_t i = 0; i < singular_values.size(); ++i) {
    const double root = ratio * singular_values[i], x = root * root;
    if (root > 1e100) {  // x may overflow, and its share is 1.
      const double length = projections[i] / root;
      sums.kept += 1;
      sums.dropped += 1 / x;
      sums.residual += (length / root) * (length / root);
      sums.penalty += length * length;
      continue;
    }
    const double dropped = 1 / (1 + x), kept = x * dropped;
    const double missed = projections[i] * dropped;
    sums.kept += kept;
    sums.dropped += dropped;
    sums.residual += missed * missed;
    sums.penalty += missed * (projections[i] * kept);
  }
  return sums;
}

double log_one_plus_square(double ratio, double singular_value) {
  const double root = ratio * singular_value;
  return root < 1e150 ? std::log1p(root * root) : 2 * (std::log(ratio) + std::log(singular_value));
}

// ln(1 + x) - x / (1 + x), twice the KL that narrowing one direction costs.
double narrowing_cost(double ratio, double singular_value) {
  const double root = std::min(ratio * singular_value, 1e150);
  const double kept = root * root / (1 + root * root);
  if (kept > 0.01) return log_one_plus_square(ratio, singular_value) - kept;
  double series = 0;
  for (int power = 10; power >= 2; --power) series = series * kept + 1.0 / power;
  return series * kept * kept;
}

[[noreturn]] void refuse_range() {
  throw NumericalError(
      "the evidence or its best variances do not fit in a double: rescale X, y or the weights");
}

}  // namespace

double log_two_pi_times(double variance) {
  return std::log(2 * std::numbers::pi) + std::log(variance);
}

double Variances::ratio() const { return prior == 0 ? 0 : std::sqrt(prior) / std::sqrt(noise); }

Variances variances_along(double ratio, std::optional<double> prior, std::optional<double> noise,
                          double misfit_per_row) {
  if (prior) return {*prior, noise.value_or(*prior / ratio / ratio)};
  const double variance = noise.value_or(misfit_per_row);
  return {variance * ratio * ratio, variance};
}

EvidenceTerms Shrinkage::terms(Variances variances, double narrowing, double n_effective,
                               double temperature) const {
  const double expected_misfit = residual / variances.noise + kept / temperature;
  const double risk = (log_two_pi_times(variances.noise) + expected_misfit / n_effective) / 2;
  if (variances.prior == infinity) return {-infinity, risk, infinity};
  const double kl = (temperature * penalty / variances.noise + narrowing) / 2;
  return {-(temperature * n_effective * risk + kl), risk, kl};
}

Evidence::Evidence(const Spectrum& spectrum, Index target, double n_effective)
    : singular_values_(spectrum.singular_values),
      projections_(spectrum.projections.row(target), spectrum.singular_values.size()),
      residual_(spectrum.residuals[target]),
      n_effective_(n_effective) {}

double Evidence::misfit(double ratio) const {
  return shrinkage(singular_values_, projections_, residual_, ratio).misfit();
}

double Evidence::log_determinant(double ratio) const {
  double sum = 0;
  for (const double value : singular_values_) sum += log_one_plus_square(ratio, value);
  return sum;
}

double Evidence::solution_length() const {
  double length = 0;
  for (std::size_t i = 0; i < singular_values_.size(); ++i) {
    length = std::hypot(length, projections_[i] / singular_values_[i]);
  }
  return length;
}

bool Evidence::diverges() const { return residual_ == 0 && n_effective_ > rank(); }

double Evidence::log_evidence(double ratio, double noise) const {
  return -(n_effective_ * log_two_pi_times(noise) + log_determinant(ratio) +
           misfit(ratio) / noise) /
         2;
}

double Evidence::log_evidence(Variances variances) const {
  if (variances.noise > 0) return log_evidence(variances.ratio(), variances.noise);
  if (diverges() || variances.prior == 0) return infinity;
  if (n_effective_ < rank()) return -infinity;
  const double length = solution_length() / std::sqrt(variances.prior);
  double sum = rank() * log_two_pi_times(variances.prior) + length * length;
  for (const double value : singular_values_) sum += 2 * std::log(value);
  return -sum / 2;
}

EvidenceTerms Evidence::terms(Variances variances, double temperature) const {
  if (n_effective_ == 0) return {};
  const bool learns = variances.prior > 0 && rank() > 0;
  const bool flat = variances.prior == infinity;
  if (variances.noise == 0) {
    const double limit = temperature == 1 || diverges() ? log_evidence(variances)
                         : temperature > 1              ? infinity
                                                        : -infinity;
    return {flat ? -infinity : limit, -infinity, learns ? infinity : 0};
  }
  const double ratio = variances.ratio() * std::sqrt(temperature);
  const Shrinkage sums = shrinkage(singular_values_, projections_, residual_, ratio);
  double narrowing = 0;
  for (const double value : singular_values_) narrowing += narrowing_cost(ratio, value);
  return sums.terms(variances, narrowing, n_effective_, temperature);
}

Variances Evidence::along(double ratio, std::optional<double> prior,
                          std::optional<double> noise) const {
  return variances_along(ratio, prior, noise, prior || noise ? 0 : misfit(ratio) / n_effective_);
}

// Of the log evidence along(ratio), in ln(ratio).
double Evidence::slope(double log_ratio, std::optional<double> prior,
                       std::optional<double> noise) const {
  const double ratio = std::exp(log_ratio);
  const Shrinkage sums = shrinkage(singular_values_, projections_, residual_, ratio);
  const double unspent = (n_effective_ - rank()) + sums.dropped;
  if (prior) return unspent - sums.residual / (*prior / ratio / ratio);
  if (noise) return sums.penalty / *noise - sums.kept;
  // The slope has two equal forms, and the one with the smaller terms cancels less.
  const double variance = (sums.residual + sums.penalty) / n_effective_;
  return sums.kept < unspent ? sums.penalty / variance - sums.kept
                             : unspent - sums.residual / variance;
}

std::pair<double, double> Evidence::search_range(std::optional<double> prior,
                                                 std::optional<double> noise) const {
  // Outside this margin every share is within 1e-10 of 0 or 1, and the slope changes sign at most
  // once, near a ratio that the extreme variances give.
  constexpr double margin = 12;
  const auto [smallest, largest] = std::ranges::minmax(singular_values_);
  double low = -std::log(largest) - margin, high = -std::log(smallest) + margin;
  const double log_prior_spread = prior ? std::log(*prior) / 2 : std::log(solution_length());
  const double least_noise = noise.value_or(residual_ / n_effective_);
  if (least_noise > 0) high = std::max(high, log_prior_spread - std::log(least_noise) / 2 + 2);
  if (prior) low = std::min(low, log_prior_spread - std::log(misfit(0) / n_effective_) / 2 - 2);
  return {std::max(low, -690.0), std::min(high, 690.0)};
}

Variances Evidence::maximise(std::optional<double> prior, std::optional<double> noise) const {
  if (prior && noise) return {*prior, *noise};
  const double total = misfit(0);
  if (total == 0) return {prior.value_or(0), noise.value_or(0)};
  const Variances no_signal{prior.value_or(0), noise.value_or(total / n_effective_)};
  if (rank() == 0 || prior == 0.0) return no_signal;
  if (prior == infinity) return {infinity, residual_ > 0 ? residual_ / (n_effective_ - rank()) : 0};
  const double length = solution_length();
  const Variances no_noise{prior.value_or(length * (length / rank())), 0};
  const bool interpolates = !noise && residual_ == 0;
  if (interpolates && !prior && !std::isnormal(no_noise.prior)) refuse_range();
  if (!noise && diverges()) return no_noise;

  // Boundaries come first, and only a gain beyond rounding displaces the best so far.
  Variances best = no_signal;
  double greatest = prior ? -infinity : log_evidence(best);
  bool fits = true;
  const auto consider = [&](Variances candidate, double value, bool candidate_fits) {
    if (value - 1e-12 - 4e-15 * std::abs(value) <= greatest || std::isnan(value)) return;
    best = candidate;
    greatest = value;
    fits = candidate_fits;
  };
  if (interpolates) consider(no_noise, log_evidence(no_noise), true);

  // A direction's share goes from near 0 to near 1 over about 2 in ln(ratio), so steps of this size
  // miss no local maximum of the evidence.
  constexpr double step = 0.125;
  const auto [low, high] = search_range(prior, noise);
  bool was_rising = slope(low, prior, noise) > 0;
  for (Index k = 0; low + k * step < high; ++k) {
    double left = low + k * step, right = left + step;
    const bool rising = slope(right, prior, noise) > 0;
    if (was_rising && !rising) {
      for (int halving = 0; halving < 50; ++halving) {
        const double middle = (left + right) / 2;
        (slope(middle, prior, noise) > 0 ? left : right) = middle;
      }
      // A maximum is judged by its ratio, which fits in a double even if its prior variance does
      // not.
      const double ratio = std::exp((left + right) / 2);
      const Variances top = along(ratio, prior, noise);
      const double value = log_evidence(ratio, top.noise);
      if (!std::isfinite(value)) refuse_range();
      consider(top, value,
               (prior || std::isnormal(top.prior)) && (noise || std::isnormal(top.noise)));
    }
    was_rising = rising;
  }
  if (!fits) refuse_range();
  return best;
}

}  // namespace pacbayes
