#include "regression/variance_mixture.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace pacbayes {
namespace {

// The trapezoid rule in ln(ratio), with the step halved until it resolves the peak, and without
// the nodes that weigh under 1e-9 of the heaviest.
template <class LogDensity>
std::vector<RatioNode> quadrature(const LogDensity& log_density, double low, double high) {
  std::vector<RatioNode> nodes;
  for (int halvings = 2; halvings < 50; ++halvings) {
    checkpoint();
    const double step = std::ldexp(1.0, -halvings), start = low;
    std::vector<double> values;
    for (Index k = 0; start + k * step <= high; ++k) {
      const double value = log_density(std::exp(start + k * step));
      values.push_back(std::isfinite(value) ? value : -infinity);
    }
    const double peak = std::ranges::max(values);
    double total = 0;
    nodes.clear();
    for (Index k = 0; k < std::ssize(values); ++k) {
      if (!(values[k] - peak > negligible_log_density)) continue;
      if (nodes.empty()) low = start + (k - 1) * step;
      high = start + (k + 1) * step;
      nodes.push_back({std::exp(start + k * step), std::exp(values[k] - peak)});
      total += nodes.back().weight;
    }
    for (RatioNode& node : nodes) node.weight /= total;
    if (total >= 4 || nodes.empty()) break;
  }
  return nodes;
}

VarianceMixture fitted_component(const TargetFit& fit, double degrees) {
  const Index size = fit.spectrum->directions();
  VarianceMixture mixture;
  mixture.degrees = degrees;
  mixture.add(1, fit.variances.ratio(), fit.variances);
  mixture.level_variances = {fit.level_variance};
  mixture.mean_changes = mixture.variances = Matrix(1, size);
  std::ranges::copy(fit.coordinate_variances, mixture.variances.data());
  return mixture;
}

double kept_share(double ratio, double singular_value) {
  const double root = ratio * singular_value;
  return 1 / (1 + 1 / (root * root));
}

}  // namespace

void VarianceMixture::add(double weight, double ratio, Variances component) {
  weights.push_back(weight);
  ratios.push_back(ratio);
  prior_variances.push_back(component.prior);
  noise_variances.push_back(component.noise);
}

double log_hyperprior(double column_variance, double ratio) {
  const double scaled_ratio = std::sqrt(column_variance) * ratio;
  return -std::log(scaled_ratio + 1 / scaled_ratio);
}

void pool_small_ratios(std::vector<RatioNode>& nodes, double limit) {
  const auto end = std::ranges::find_if(nodes, [&](RatioNode node) { return node.ratio > limit; });
  if (end == nodes.begin()) return;
  double weight = 0, squares = 0;
  for (auto node = nodes.begin(); node != end; ++node) {
    weight += node->weight;
    squares += node->weight * std::pow(node->ratio / limit, 2);
  }
  *(end - 1) = {limit * std::sqrt(squares / weight), weight};
  nodes.erase(nodes.begin(), end - 1);
}

std::optional<double> settled_degrees(const PosteriorOptions& options, double contrasts,
                                      double rank) {
  const auto prior = options.prior_variance;
  const bool noise_known = options.noise_variance.has_value();
  if (options.lambda || (prior && noise_known)) return infinity;
  // With this much weight, rounding would decide the density of the ratio, which no longer matters.
  if (contrasts > 1e13) return infinity;
  if (prior == infinity) return contrasts - rank;
  if (options.prior == Prior::g || prior == 0.0 || rank == 0)
    return noise_known ? infinity : contrasts;
  return std::nullopt;
}

VarianceMixture integrate_variances(const Posterior& posterior, Index target) {
  const TargetFit& fit = posterior.target(target);
  const Spectrum& spectrum = *fit.spectrum;
  const Evidence evidence(spectrum, target, posterior.contrasts());
  const auto prior = posterior.options().prior_variance, noise = posterior.options().noise_variance;
  const auto rank = static_cast<double>(spectrum.rank());
  if (const auto degrees = settled_degrees(posterior.options(), posterior.contrasts(), rank)) {
    return fitted_component(fit, *degrees);
  }
  // Without noise, all that is left to doubt is the prior variance, seen in `rank` directions.
  if (fit.variances.noise == 0 && (evidence.diverges() || evidence.misfit(0) == 0)) {
    return fitted_component(fit, prior ? infinity : rank);
  }

  // With both variances unknown the noise integrates out in closed form, which leaves the same
  // function of the ratio as maximising it out does.
  const auto log_density = [&](double ratio) {
    const double variance = evidence.along(ratio, prior, noise).noise;
    const double deviance = posterior.contrasts() * std::log(variance) +
                            evidence.log_determinant(ratio) + evidence.misfit(ratio) / variance;
    return log_hyperprior(fit.column_variance, ratio) - deviance / 2;
  };
  const auto [low, high] = evidence.search_range(prior, noise);
  std::vector<RatioNode> nodes = quadrature(log_density, low - 12, high + 12);
  if (nodes.empty()) return fitted_component(fit, infinity);
  if (!prior) pool_small_ratios(nodes, 3e-3 / std::ranges::max(spectrum.singular_values));

  const double* projections = spectrum.axes().projections.row(target);
  VarianceMixture mixture;
  mixture.degrees = prior || noise ? infinity : posterior.contrasts();
  mixture.mean_changes = mixture.variances = Matrix(std::ssize(nodes), spectrum.directions());
  for (Index k = 0; k < std::ssize(nodes); ++k) {
    const double ratio = nodes[k].ratio;
    const Variances variances = evidence.along(ratio, prior, noise);
    mixture.add(nodes[k].weight, ratio, variances);
    mixture.level_variances.push_back(
        posterior.options().fit_intercept ? variances.noise / posterior.weight() : 0);
    std::fill_n(mixture.variances.row(k), spectrum.directions(), variances.prior);
    for (Index i = 0; i < spectrum.rank(); ++i) {
      const double value = spectrum.singular_values[i], root = std::hypot(value, 1 / ratio);
      const double change = kept_share(ratio, value) - kept_share(fit.variances.ratio(), value);
      mixture.mean_changes(k, i) = projections[i] / value * change;
      mixture.variances(k, i) = variances.noise / root / root;
    }
  }
  return mixture;
}

}  // namespace pacbayes
