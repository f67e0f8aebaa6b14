#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "check.hpp"
#include "pacbayes/certify/risks.hpp"

namespace pacbayes::tests {
namespace {

constexpr Index rows = 40'003, features = 5;
constexpr Interval range{-8, 8};
constexpr double tolerance = 1.5, bet = 0.7;

double value(const Matrix& functions, Index k, const double* row) {
  double sum = functions(k, features);
  for (Index j = 0; j < features; ++j) sum += functions(k, j) * row[j];
  return sum;
}

double normal_tail(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

}  // namespace

void run_tests() {
  const Matrix x = normal_matrix(rows, features, 1), y = normal_matrix(rows, 1, 2);
  const Matrix functions = normal_matrix(3, features + 1, 3);
  const std::vector<double> centre(features), first(functions.row(0), functions.row(1));
  Matrix others(2, features + 1);
  std::copy_n(functions.row(1), 2 * (features + 1), others.data());
  const LinearModel alternatives(centre, std::vector<double>(features + 1), functions);
  const LinearModel gaussian(centre, first, others);
  const Split split(7, 100, {0.2, 0.3, 0.6, 0.9});
  const Execution threads{3};

  double counted = 0, squares = 0, log_product = 0, misses = 0, gaussian_misses = 0;
  for (Index i = 0; i < rows; ++i) {
    const double key = row_key(7, 100 + i);
    if (key < 0.2 || key >= 0.9) continue;
    const Index part = key < 0.3 ? 0 : key < 0.6 ? 1 : 2;
    const double error =
        std::clamp(value(functions, part, x.row(i)), range.low, range.high) - y(i, 0);
    const double loss = error * error / 256;
    const double bias = value(functions, 0, x.row(i)) - y(i, 0);
    const double spread = std::hypot(value(functions, 1, x.row(i)), value(functions, 2, x.row(i)));
    counted += 1;
    squares += loss;
    log_product += std::log1p(-bet * loss);
    misses += std::abs(error) > tolerance ? 1 : 0;
    gaussian_misses +=
        normal_tail((tolerance - bias) / spread) + normal_tail((tolerance + bias) / spread);
  }

  const std::vector<Index> parts = split.parts_of(0, rows);
  std::vector<double> errors(rows), losses(rows);
  predict_chosen(alternatives, range, parts, rows_of(x), errors.data(), threads);
  for (Index i = 0; i < rows; ++i) {
    errors[i] = std::abs(errors[i] - y(i, 0));
    losses[i] = errors[i] * errors[i] / 256;
  }
  const std::vector<double> sums = sum_losses(losses, parts, {&bet, 1});
  check_near(sums[0], squares, 1e-8, "the sum of squared errors");
  check_near(sums[1], log_product, 1e-8, "the product");
  for (Index i = 0; i < rows; ++i) losses[i] = errors[i] > tolerance ? 1 : 0;
  check(sum_losses(losses, parts, {})[0] == misses, "the misses");
  expected_losses(gaussian, GaussianLoss::miss(tolerance), rows_of(x), rows_of(y), losses.data(),
                  threads);
  check_near(sum_losses(losses, parts, {})[0], gaussian_misses, 1e-8, "Gaussian misses");

  const auto statistics = statistics_by_part(rows_of(x), rows_of(y), split, threads);
  for (Index k = 0; k < 3; ++k) {
    check(statistics[k].rows() == std::ranges::count(parts, k), "both passes deal alike");
  }
  check(static_cast<double>(rows - std::ranges::count(parts, -1)) == counted, "the rows counted");
}

}  // namespace pacbayes::tests
