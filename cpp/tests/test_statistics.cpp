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
  for (const ColumnGroup& group : {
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

// Every kind of group, as a selection of a slice, against the rows that they expand to.
void test_compact_rows(Index size, Index levels) {
  const Matrix numbers = normal_matrix(size, 3, 7), y = normal_matrix(size, 1, 8);
  const Matrix curve = normal_matrix(size, 2, 9), scattered = normal_matrix(3 * size, 1, 10);
  std::vector<std::int32_t> many, few, knots, indices;
  std::vector<std::int64_t> starts{0};
  std::vector<double> counts;
  std::vector<Index> picked;
  for (Index i = 0; i < size; ++i) {
    many.push_back(static_cast<std::int32_t>(i * 7 % (levels + 1) - 1));
    few.push_back(static_cast<std::int32_t>(i / 2 % 3));
    knots.push_back(static_cast<std::int32_t>(i % 5 - 1));
    for (Index k = 0; k < i % 4; ++k) indices.push_back(static_cast<std::int32_t>(i * (k + 1) % 4));
    starts.push_back(std::ssize(indices));
    counts.push_back(0.1 * static_cast<double>(i % 11));
    if (i % 6 != 0 && i + 1 < size) picked.push_back(i);
  }
  const auto pick = [&](const Rows& rows) { return rows.slice(1, size).select(picked); };
  const Rows x = pick(Rows(
      size,
      {ColumnGroup::band(knots.data(), 5, curve.data(), 2),
       ColumnGroup::category(many.data(), levels), rows_of(numbers).groups()[0],
       ColumnGroup::sparse(starts.data(), indices.data(), scattered.data(), std::ssize(indices), 4),
       ColumnGroup::category(few.data(), 3)}));
  const Rows targets = pick(rows_of(y)), weights = pick(Rows::row_major(counts.data(), size, 1));
  Matrix expanded(x.size(), x.columns());
  expand_rows(x, expanded.data());
  for (const Rows* weight : {static_cast<const Rows*>(nullptr), &weights}) {
    // A few of the levels are enough, and keep the slow sums short.
    std::vector<Index> kept;
    Rows dense = rows_of(expanded).column(0);
    for (Index j = 0; j < x.columns(); ++j) {
      if (j < 9 || j >= levels + 3) kept.push_back(j);
      if (j > 0 && kept.back() == j) dense = dense.beside(rows_of(expanded).column(j));
    }
    Matrix own(x.size(), 2);
    expand_rows(targets.beside(weights), own.data());
    const Rows own_weights = rows_of(own).column(1);
    for (const Precision precision : {Precision::fast, Precision::extended}) {
      const Statistics alone = Statistics().updated(x, targets, weight, precision, {1});
      check(alone.values() == Statistics().updated(x, targets, weight, precision, {3}).values(),
            "the thread count changes no bit of compact rows' sums");
      check(alone.levels().range.count == (levels > many_levels ? levels : 0), "the levels apart");
      check_near(worst_error(alone.remap(kept, std::vector{x.columns()}),
                             dense.beside(rows_of(own).column(0)), weight ? &own_weights : nullptr),
                 0, precision == Precision::fast ? 2e-14 : 1e-27, "compact cross-products");
    }
  }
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
  test_compact_rows(5, 6);
  test_compact_rows(5003, 6);
  test_compact_rows(700, 1001);
  test_selected_rows_times_factors();
}

}  // namespace pacbayes::tests
