#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "check.hpp"
#include "pacbayes/risks.hpp"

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
  const LinearModels models(std::vector<double>(features), functions, range);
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

  const Tally squared =
      tally_squared_errors(models, rows_of(x), rows_of(y), split, {&bet, 1}, threads);
  check_near(squared.losses[0], squares, 1e-8, "the sum of squared errors");
  check_near(squared.log_products[0], log_product, 1e-8, "the product");
  const Tally missed =
      tally_misses(models, rows_of(x), rows_of(y), split, {&tolerance, 1}, threads);
  check(missed.losses[0] == misses, "the misses");
  const Tally gaussian =
      tally_gaussian(models, rows_of(x), rows_of(y), split, tolerance, {}, threads);
  check_near(gaussian.losses[0], gaussian_misses, 1e-8, "a Gaussian predictor's misses");

  const auto parts = statistics_by_part(rows_of(x), rows_of(y), split, threads);
  for (Index k = 0; k < 3; ++k) {
    check(static_cast<double>(parts[k].rows()) == squared.rows[k], "both passes deal alike");
  }
  check(gaussian.rows[0] + gaussian.rows[1] + gaussian.rows[2] == counted, "the rows counted");
}

}  // namespace pacbayes::tests
