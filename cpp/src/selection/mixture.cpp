#include "selection/mixture.hpp"

#include <cmath>

#include "regression/fitted_line.hpp"

namespace pacbayes::selection {
namespace {

// Rows F with F'F = covariance, by Cholesky from the last column back. A column whose variance is
// within rounding of zero, given the later ones, has no row. It is in double-double because nearly
// dependent columns have huge variances that cancel in a prediction.
std::vector<std::vector<double>> factorise(ExtendedVector covariance,
                                           const std::vector<double>& roundings) {
  std::vector<std::vector<double>> rows;
  ExtendedVector row(std::ssize(roundings));
  for (Index i = row.size() - 1; i >= 0; --i) {
    checkpoint();
    const DoubleDouble pivot = covariance[triangle_index(i, i)];
    if (!(pivot.hi > roundings[i])) continue;
    const DoubleDouble inverse_root = 1.0 / square_root(pivot);
    for (Index j = 0; j <= i; ++j) row.set(j, covariance[triangle_index(i, j)] * inverse_root);
    for (Index j = 0; j < i; ++j) {
      if (row.hi[j] != 0) covariance.add_multiple(triangle_size(j), -row[j], row, 0, j + 1);
    }
    rows.emplace_back(row.hi.begin(), row.hi.begin() + i + 1);
  }
  return rows;
}

}  // namespace

void Mixture::add(const Mixture& other, const ColumnSet& columns, double factor) {
  weight += other.weight * factor;
  noise += other.noise * factor;
  for (Index a = 0; a < std::ssize(columns); ++a) {
    inclusion[columns[a]] += other.inclusion[a] * factor;
    first.set(columns[a], first[columns[a]] + other.first[a] * factor);
    for (Index b = 0; b <= a; ++b) {
      const auto [low, high] = std::minmax(columns[a], columns[b]);
      const Index place = triangle_index(high, low);
      second.set(place, second[place] + other.second[triangle_index(a, b)] * factor);
    }
  }
}

void Mixture::add_square(DoubleDouble factor, const ExtendedVector& v, Index offset, Index count) {
  for (Index i = 0; i < count; ++i) {
    second.add_multiple(triangle_size(i), factor * v[offset + i], v, offset, i + 1);
  }
}

double intercept_of(const Statistics& statistics, Index response, const ColumnSet& columns,
                    const std::vector<double>& coefficients) {
  DoubleDouble intercept = statistics.mean(response);
  for (Index a = 0; a < std::ssize(columns); ++a) {
    intercept -= statistics.mean(columns[a]) * coefficients[a];
  }
  return intercept.hi;
}

void summarise(const Mixture& mixture, const Statistics& statistics, const Regression& regression,
               bool fit_intercept, Selection& result) {
  const Index features = regression.features();
  const DoubleDouble share = 1.0 / mixture.weight;
  Mixture centred(features);
  centred.first.add_multiple(0, share, mixture.first, 0, features);
  centred.second.add_multiple(0, share, mixture.second, 0, mixture.second.size());
  std::vector<double> roundings(features);
  for (Index j = 0; j < features; ++j) {
    roundings[j] = 1e-29 * centred.second.hi[triangle_index(j, j)];
  }
  centred.add_square(-1.0, centred.first, 0, features);

  ExtendedVector coefficients(features);
  for (Index j = 0; j < features; ++j) {
    const double unit = regression.coefficient_unit(j);
    const double variance = centred.second.hi[triangle_index(j, j)];
    coefficients.set(j, scaled(centred.first[j], unit));
    result.inclusion_probabilities.push_back(std::min(1.0, mixture.inclusion[j] * share.hi));
    result.coefficient_deviations.push_back(variance > roundings[j] ? std::sqrt(variance) * unit
                                                                    : 0);
  }
  const auto rows = factorise(std::move(centred.second), roundings);
  Matrix factor(std::ssize(rows) + 1, features + 1);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    for (Index j = 0; j < std::ssize(rows[i]); ++j) {
      factor(i, j) = rows[i][j] * regression.coefficient_unit(j);
    }
  }
  const double unit = regression.equations.unit(regression.response);
  result.noise_variance = mixture.noise * share.hi / unit / unit;
  factor(std::ssize(rows), features) =
      std::sqrt(result.noise_variance * (fit_intercept ? 1 + 1 / statistics.weight().hi : 1));
  std::tie(result.average, result.intercept) =
      fitted_line(statistics, regression.response, fit_intercept, coefficients, std::move(factor));
}

}  // namespace pacbayes::selection
