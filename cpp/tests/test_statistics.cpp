#include <algorithm>
#include <cmath>
#include <vector>

#include "check.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/rows/panel.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes::tests {
namespace {

// The largest error of the centred cross-products, against two scalar passes in double-double.
double worst_error(const Statistics& statistics, const Rows& data, const Rows* weights) {
  const auto weighted_sum = [&](const auto& term) {
    DoubleDouble sum;
    for (Index i = 0; i < data.size(); ++i) sum += term(i) * (weights ? weights->at(i, 0) : 1);
    return sum;
  };
  const DoubleDouble total = weighted_sum([](Index) { return DoubleDouble(1); });
  std::vector<DoubleDouble> means;
  double worst = 0;
  for (Index a = 0; a < data.columns(); ++a) {
    means.push_back(weighted_sum([&](Index i) { return DoubleDouble(data.at(i, a)); }) / total);
    for (Index b = 0; b <= a; ++b) {
      const DoubleDouble expected = weighted_sum(
          [&](Index i) { return (data.at(i, a) - means[a]) * (data.at(i, b) - means[b]); });
      const double error = std::abs((statistics.cross(a, b, true) - expected).hi) / total.hi;
      if (!(error <= worst)) worst = error;
    }
  }
  return worst;
}

// Each buffer ends where its data does, so that a sanitizer sees any read past it.
template <class Number>
void test_layouts(Index size, Index features) {
  constexpr Index bytes = sizeof(Number);
  const Matrix values = normal_matrix(size, features, size), y = normal_matrix(size, 1, 1);
  const std::vector<Number> numbers(values.data(), values.data() + size * features);
  Matrix counts = normal_matrix(size, 1, 2);
  for (Index i = 0; i < size; ++i) counts(i, 0) = std::abs(counts(i, 0));
  const Rows weights = rows_of(counts);
  const auto* data = reinterpret_cast<const std::byte*>(numbers.data());
  for (const ColumnGroup group : {
           ColumnGroup{data, features, features * bytes, bytes, bytes == 4},
           ColumnGroup{data, features, bytes, size * bytes, bytes == 4},
           ColumnGroup{data + (size * features - 1) * bytes, features, -features * bytes, -bytes,
                       bytes == 4},
       }) {
    const Rows x(size, {group});
    for (const Rows* weight : {static_cast<const Rows*>(nullptr), &weights}) {
      for (const Precision precision : {Precision::fast, Precision::extended}) {
        Statistics statistics;
        statistics.update(x, rows_of(y), weight, precision);
        check_near(worst_error(statistics, x.beside(rows_of(y)), weight), 0,
                   precision == Precision::fast ? 2e-14 : 1e-28, "cross-products");
      }
    }
  }
}

void test_threads() {
  Matrix x = normal_matrix(20'011, 9, 3);
  const Matrix y = normal_matrix(20'011, 2, 4);
  for (const Precision precision : {Precision::automatic, Precision::extended}) {
    Statistics alone, together;
    alone.update(rows_of(x), rows_of(y), nullptr, precision, {1});
    together.update(rows_of(x), rows_of(y), nullptr, precision, {5});
    check(alone.values() == together.values(), "the thread count changes no bit");
  }
  x(9000, 0) = x(19'000, 0) = -1;
  for (Index i = 0; i < 9000; ++i) x(i, 0) = 1;
  const Rows weights = rows_of(x).column(0);
  Index bad_row = -1;
  try {
    Statistics().update(rows_of(x), rows_of(y), &weights, Precision::fast, {5});
  } catch (const LocatedError& error) {
    bad_row = error.row;
  }
  check(bad_row == 9000, "the first bad weight is reported, whichever thread meets it");
}

void test_selected_rows_times_factors() {
  const Matrix x = normal_matrix(90, 11, 5), factors = normal_matrix(8, 11, 6);
  std::vector<Index> index;
  for (Index i = 89; i >= 0; i -= 2) index.push_back(i);
  Panel panel(11), product(8);
  panel.load(rows_of(x).select(index), 0, std::ssize(index));
  panel.multiply(factors, product);
  for (Index k = 0; k < 8; ++k) {
    for (Index i = 0; i < product.size(); ++i) {
      double expected = 0;
      for (Index j = 0; j < 11; ++j) expected += factors(k, j) * x(index[i], j);
      check_near(product.column(k)[i], expected, 1e-13, "a panel's product");
    }
  }
}

}  // namespace

void run_tests() {
  for (const auto& [size, features] : {std::pair{2, 1}, {263, 3}, {64, 7}, {1100, 8}, {24, 18}}) {
    test_layouts<double>(size, features);
    test_layouts<float>(size, features);
  }
  test_layouts<double>(9, 125);
  test_threads();
  test_selected_rows_times_factors();
}

}  // namespace pacbayes::tests
