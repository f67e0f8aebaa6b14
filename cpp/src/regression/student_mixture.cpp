#include "regression/student_mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes {
namespace {

constexpr double table_reach = 3;
constexpr double cells_per_unit = 128;
constexpr Index table_cells = static_cast<Index>(2 * table_reach * cells_per_unit);

// Gamma(a + 1/2) / (Gamma(a) sqrt(a)). A difference of log-gammas would cancel for large a.
double gamma_ratio(double a) {
  double factor = 1;
  while (a < 30) {
    factor *= std::sqrt(a * (a + 1)) / (a + 0.5);
    a += 1;
  }
  const double u = 1 / (a * a);
  return factor * std::exp((-1.0 / 8 + u * (1.0 / 192 + u * (-1.0 / 640 + u * 17 / 14336))) / a);
}

// The continued fraction of the incomplete beta function (DLMF 8.17.22), by Lentz's method.
double beta_fraction(double a, double b, double x) {
  double value = 1, numerators = 1, denominators = 0;
  for (int k = 1; k < 10000; ++k) {
    const double m = std::floor(k / 2.0);
    const double term =
        (k % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m)) * x / ((a + k - 1) * (a + k));
    denominators = 1 / (1 + term * denominators);
    numerators = 1 + term / numerators;
    value *= numerators * denominators;
    if (std::abs(numerators * denominators - 1) < 1e-15) break;
  }
  return 1 / value;
}

}  // namespace

Student::Student(double degrees)
    : degrees_(degrees), peak_(gamma_ratio(degrees / 2) / std::sqrt(2 * std::numbers::pi)) {}

double Student::density(double z) const {
  if (degrees_ == infinity) return peak_ * std::exp(-z * z / 2);
  return peak_ * std::exp(-(degrees_ + 1) / 2 * std::log1p(z * z / degrees_));
}

double Student::upper_tail(double z) const {
  if (z < 0) return 1 - upper_tail(-z);
  if (z > 1e150) return 0;
  const double square = z * z;
  if (degrees_ > 1e5) {
    // This normal equivalent is off by about z^3 / (48 degrees^2).
    const double equivalent =
        degrees_ == infinity ? square : (degrees_ - 0.5) * std::log1p(square / degrees_);
    return std::erfc(std::sqrt(equivalent / 2)) / 2;
  }
  const double front = z * density(z), half = degrees_ / 2;
  if (square * (degrees_ + 2) > 3 * degrees_) {
    return front / degrees_ * beta_fraction(half, 0.5, degrees_ / (degrees_ + square));
  }
  return 0.5 - front * beta_fraction(0.5, half, square / (degrees_ + square));
}

double Student::upper_quantile(double tail) const {
  double low = 0, high = 1;
  while (upper_tail(high) > tail) low = std::exchange(high, 2 * high);
  if (high > 1e150) return infinity;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = (low + high) / 2;
    (upper_tail(middle) > tail ? low : high) = middle;
  }
  return high;
}

MixtureQuantile::MixtureQuantile(double degrees, double tail, std::vector<double> weights)
    : student_(degrees),
      tail_(tail),
      quantile_(student_.upper_quantile(tail)),
      weights_(std::move(weights)) {
  for (Index cell = 0; cell <= table_cells && weights_.size() > 1; ++cell) {
    const double z = quantile_ - table_reach + cell / cells_per_unit;
    table_.push_back({student_.upper_tail(z), student_.density(z)});
  }
}

MixtureQuantile::Point MixtureQuantile::at(double z) const {
  const double position = (z - quantile_ + table_reach) * cells_per_unit;
  if (!(position >= 0 && position < table_cells)) {
    return {student_.upper_tail(z), student_.density(z)};
  }
  // Cubic Hermite interpolation, good to about 1e-11.
  const auto cell = static_cast<Index>(position);
  const Point left = table_[cell], right = table_[cell + 1];
  const double u = position - cell, change = right.tail - left.tail;
  const double start = -left.density / cells_per_unit, end = -right.density / cells_per_unit;
  const double second = 3 * change - 2 * start - end, third = start + end - 2 * change;
  return {left.tail + u * (start + u * (second + u * third)),
          -(start + u * (2 * second + 3 * u * third)) * cells_per_unit};
}

double MixtureQuantile::operator()(std::span<const double> locations,
                                   std::span<const double> scales, double sign) const {
  // The answer lies among the components' own quantiles.
  double low = infinity, high = -infinity, point = 0;
  for (std::size_t k = 0; k < weights_.size(); ++k) {
    const double own = sign * locations[k] + (scales[k] > 0 ? quantile_ * scales[k] : 0);
    low = std::min(low, own);
    high = std::max(high, own);
    point += weights_[k] * own;
  }
  if (high == infinity) return high;
  for (int round = 0; round < 200 && high - low > 1e-9 * scales[0]; ++round) {
    double excess = -tail_, density = 0;
    for (std::size_t k = 0; k < weights_.size(); ++k) {
      const double inverse = 1 / scales[k];
      const Point own = at((point - sign * locations[k]) * inverse);
      excess += weights_[k] * own.tail;
      density += weights_[k] * own.density * inverse;
    }
    (excess > 0 ? low : high) = point;
    const double newton = point + excess / density;
    const bool inside = newton >= low && newton <= high;
    if (inside && std::abs(excess) < 1e-5 * tail_) return newton;
    point = inside ? newton : (low + high) / 2;
  }
  return point;
}

}  // namespace pacbayes
