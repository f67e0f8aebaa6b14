// The exact psi of the Gaussian linear model, by quadrature.
//
// Given w, the mean squared residual is its expectation times G / n, with G chi-square on n degrees
// of freedom. The prior's average is then a Gaussian integral, which leaves psi = ln E exp(h(x))
// over x = ln(G / n). The integrand is smooth and dies off both ways, so the trapezoid rule
// converges geometrically. It can have two peaks, one of which runs off to the left as psi nears
// infinity.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "bounds/checks.hpp"
#include "bounds/gaussian_checks.hpp"
#include "bounds/special.hpp"
#include "pacbayes/bounds/gaussian.hpp"

namespace pacbayes::bounds {
namespace {

// With u = 1 - e^x and z = 1 - load u:  h = noise u - half_d ln z + signal u / z.
struct Integrand {
  double half_n;
  double half_d;
  double load;  // lambda over the largest lambda at which psi is finite
  double noise;
  double signal;

  [[nodiscard]] double z(double x) const { return (1.0 - load) + load * std::exp(x); }

  // The log density of x, up to a constant.
  [[nodiscard]] double log_density(double x) const { return -half_n * exp_remainder(x); }

  // h less its term linear in u, whose mean is zero. Never negative.
  [[nodiscard]] double curved_part(double x) const {
    const double u = -std::expm1(x);
    return half_d * deviance(1.0, z(x), -load * u) + signal * load * u * u / z(x);
  }

  [[nodiscard]] double h(double x) const {
    const double u = -std::expm1(x);
    const double log_z = load * u < 0.5 ? std::log1p(-load * u) : std::log(z(x));
    return noise * u - half_d * log_z + signal * u / z(x);
  }

  [[nodiscard]] double log_value(double x) const { return h(x) + log_density(x); }

  [[nodiscard]] bool rises_at(double x) const {
    const double v = std::exp(x);
    return -half_n * std::expm1(x) > noise * v + (half_d * load + signal / z(x)) * (v / z(x));
  }
};

// The integrand's local maxima, from left to right. None if they lie beyond the range of doubles.
std::vector<double> find_peaks(const Integrand& f) {
  constexpr double stride = 1.0 / 16;
  int strides = 40 * 16;  // left of this, the slope changes sign once at most
  while (!f.rises_at(-strides * stride)) {
    strides += 16;
    if (strides * stride > 600.0) {
      return {};
    }
  }
  std::vector<double> peaks;
  for (bool rising = true; strides > 0; --strides) {
    double left = -strides * stride;
    double right = left + stride;
    const bool was_rising = std::exchange(rising, f.rises_at(right));
    if (was_rising && !rising) {
      for (int halving = 0; halving < 48; ++halving) {
        const double middle = 0.5 * (left + right);
        (f.rises_at(middle) ? left : right) = middle;
      }
      peaks.push_back(left);
    }
  }
  return peaks;
}

// The multiples of `step` around the peaks at which the integrand or the density is above `floor`.
std::vector<double> nodes_above(const Integrand& f, const std::vector<double>& peaks, double step,
                                double floor) {
  const auto position = [&](std::int64_t i) { return static_cast<double>(i) * step; };
  const auto matters = [&](std::int64_t i) {
    return std::max(f.log_value(position(i)), f.log_density(position(i))) > floor;
  };
  std::vector<double> nodes;
  std::int64_t unvisited = std::numeric_limits<std::int64_t>::min();
  for (const double peak : peaks) {
    std::int64_t i = std::max<std::int64_t>(std::llround(peak / step), unvisited);
    while (i > unvisited && matters(i - 1)) {
      --i;
    }
    for (; matters(i); ++i) {
      nodes.push_back(position(i));
    }
    unvisited = i;
  }
  return nodes;
}

double log_mean(const Integrand& f) {
  const std::vector<double> peaks = find_peaks(f);
  if (peaks.empty()) {
    return infinity;
  }
  double top = 0.0;
  for (const double peak : peaks) {
    top = std::max(top, f.log_value(peak));
  }
  if (top > 1e15) {  // the peak's width is lost in the rounding of its height
    return top;
  }
  const double step = std::min(0.1, 0.4 / std::sqrt(f.half_n));  // no peak curves more than half_n
  const double weight =
      step * std::sqrt(f.half_n / (2.0 * std::numbers::pi)) * std::exp(-stirling_error(f.half_n));
  const std::vector<double> nodes = nodes_above(f, peaks, step, top - 60.0);
  double sum = 0.0;
  if (top > 1.0) {
    for (const double x : nodes) {
      sum += std::exp(f.log_value(x) - top);
    }
    return top + std::log(weight * std::max(sum, 1.0));
  }
  // A small psi would drown in the mean of 1, so sum only what exceeds it: terms of one sign.
  for (const double x : nodes) {
    const double h = f.h(x);
    sum += h > 50.0 ? std::exp(f.log_value(x))
                    : std::exp(f.log_density(x)) * (exp_remainder(h) + f.curved_part(x));
  }
  return std::log1p(weight * sum);
}

}  // namespace

double gaussian_psi(double lambda, double n, const DataModel& model, const IsotropicPrior& prior) {
  check_positive("lam", lambda);
  check_count("n", n);
  check_model(model);
  check_prior(prior);
  const double strength = lambda * model.loss.weight;
  const Integrand f{.half_n = 0.5 * n,
                    .half_d = 0.5 * prior.dimension,
                    .load = 2.0 * strength * model.input_variance * prior.variance,
                    .noise = strength * model.noise_variance,
                    .signal = strength * model.input_variance * prior.coef_norm * prior.coef_norm};
  const bool converges = f.load < 1.0 || (f.load == 1.0 && f.signal == 0.0 && n > prior.dimension);
  return converges ? log_mean(f) : infinity;
}

}  // namespace pacbayes::bounds
