#include "pacbayes/diagnostics/residuals.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "pacbayes/base/errors.hpp"

namespace pacbayes::diagnostics {
namespace {

constexpr Index fewest_rows = 30;

struct Point {
  double x, y;
};

// In the order of x, with both scaled to a largest size of 1, so that no square overflows.
std::vector<Point> sorted_points(Values x, Values y) {
  if (x.size() != y.size()) throw InputError("there must be one residual for each row");
  std::vector<Point> points;
  Point largest{0x1p-1000, 0x1p-1000};
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!std::isfinite(x[i]) || !std::isfinite(y[i])) continue;
    points.push_back({x[i], y[i]});
    largest = {std::max(largest.x, std::abs(x[i])), std::max(largest.y, std::abs(y[i]))};
  }
  for (Point& point : points) point = {point.x / largest.x, point.y / largest.y};
  std::ranges::stable_sort(points, {}, &Point::x);
  return points;
}

// Replaces each x by its rank, which equal values share, and then swaps x and y.
void rank_and_swap(std::vector<Point>& points) {
  std::ranges::sort(points, {}, &Point::x);
  for (auto first = points.begin(); first != points.end();) {
    const auto end = std::ranges::upper_bound(first, points.end(), first->x, {}, &Point::x);
    const auto rank = static_cast<double>((first - points.begin()) + (end - points.begin())) / 2;
    for (; first != end; ++first) *first = {first->y, rank};
  }
}

struct CentredSums {
  double xx = 0, xy = 0, yy = 0;
};

CentredSums centre(std::vector<Point>& points) {
  const auto n = static_cast<double>(points.size());
  Point mean{0, 0};
  for (const auto [x, y] : points) mean = {mean.x + x / n, mean.y + y / n};
  CentredSums sums;
  for (auto& [x, y] : points) {
    x -= mean.x;
    y -= mean.y;
    sums = {sums.xx + x * x, sums.xy + x * y, sums.yy + y * y};
  }
  return sums;
}

double sum_of_squares(std::span<const Point> points) {
  double sum = 0;
  for (const Point& point : points) sum += point.y * point.y;
  return sum;
}

double normal_tail(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

// Wilson and Hilferty's approximation.
double chi_square_tail(double value, double degrees) {
  const double variance = 2 / (9 * degrees);
  return normal_tail((std::cbrt(value / degrees) - 1 + variance) / std::sqrt(variance));
}

}  // namespace

double mean_squared_error(const Statistics& statistics, Index target, Values coefficients,
                          bool centred) {
  require(std::ssize(coefficients) == statistics.features(), "the number of coefficients",
          "that of the features", static_cast<double>(coefficients.size()));
  require(target >= 0 && target < statistics.targets(), "the target", "one of the statistics'",
          static_cast<double>(target));
  std::vector<double> w(coefficients.begin(), coefficients.end());
  w.resize(statistics.columns());
  w[statistics.features() + target] = -1;

  const LevelSums& levels = statistics.levels();
  std::vector<Index> dense;
  DoubleDouble squares, dense_mean, level_sum;
  for (Index i = 0; i < statistics.columns(); ++i) {
    if (w[i] == 0 || levels.range.contains(i)) continue;
    checkpoint();
    DoubleDouble row = statistics.cross(i, i, true) * (w[i] / 2);
    for (const Index j : dense) row += statistics.cross(i, j, true) * w[j];
    squares += row * (2 * w[i]);
    dense_mean += statistics.mean(i) * w[i];
    dense.push_back(i);
  }
  // The sums of a category that is kept apart are sparse, and about zero.
  for (Index level = 0; level < levels.range.count; ++level) {
    const double own = w[levels.range.first + level];
    DoubleDouble row = levels.weights[level] * (own / 2);
    for (Index k = levels.starts[level]; k < levels.starts[level + 1]; ++k) {
      row += levels.sums[k] * w[levels.columns[k]];
    }
    squares += row * (2 * own);
    level_sum += levels.weights[level] * own;
  }
  const DoubleDouble level_mean = level_sum / statistics.weight(), mean = dense_mean + level_mean;
  squares -= level_sum * (dense_mean + mean);
  const DoubleDouble result = squares / statistics.weight() + (centred ? 0 : mean * mean);
  return std::max(result.hi, 0.0);
}

Residual Residual::left_out(double pull) const {
  const double rest = 1 - pull * variance;
  if (!(rest > 1e-8)) return {std::nan(""), std::nan("")};
  return {value / rest, variance / rest};
}

double Residual::log_loss(double noise_variance) const {
  const double spread = std::sqrt(variance + noise_variance), z = value / spread;
  return std::log(spread) + (std::log(2 * std::numbers::pi) + z * z) / 2;
}

Pattern growing_spread(Values x, Values residuals) {
  std::vector<Point> points = sorted_points(x, residuals);
  if (std::ssize(points) < fewest_rows) return {};
  const std::span all(points);
  const double low = sum_of_squares(all.first(all.size() / 3));
  const double high = sum_of_squares(all.last(all.size() / 3));
  // Spearman's correlation, which heavy tails do not disturb.
  for (Point& point : points) point.y = std::abs(point.y);
  rank_and_swap(points);
  rank_and_swap(points);
  const auto [xx, xy, yy] = centre(points);
  if (!(low > 0 && xx > 0 && yy > 0)) return {};
  const double z = xy / std::sqrt(xx * yy) * std::sqrt(static_cast<double>(points.size() - 1));
  return {std::sqrt(high / low), normal_tail(z)};
}

Pattern curve(Values x, Values residuals) {
  std::vector<Point> points = sorted_points(x, residuals);
  const Index n = std::ssize(points);
  if (n < fewest_rows || points.front().x == points.back().x) return {};
  const CentredSums sums = centre(points);
  for (Point& point : points) point.y -= sums.xy / sums.xx * point.x;
  const double total = sum_of_squares(points), variance = total / static_cast<double>(n);
  if (!(total > 1e-12 * sums.yy)) return {};

  const Index step = ceil_divide(n, std::clamp<Index>(n / 15, 4, 10));
  double bins = 0, statistic = 0, explained = 0;
  for (auto first = points.begin(); first != points.end(); ++bins) {
    const auto last = first + std::min<Index>(step, points.end() - first) - 1;
    const auto end = std::ranges::upper_bound(last, points.end(), last->x, {}, &Point::x);
    const std::span bin(std::exchange(first, end), end);
    const auto size = static_cast<double>(bin.size());
    double sum = 0;
    for (const Point& point : bin) sum += point.y;
    // The larger of two variances, so that neither uneven spread nor rare events look like a bend.
    statistic += sum * sum / std::max(sum_of_squares(bin), size * variance);
    explained += sum * sum / size - variance;
  }
  if (bins < 3) return {};
  return {explained / total, chi_square_tail(statistic, bins - 1)};
}

}  // namespace pacbayes::diagnostics
