#include "regression/column_basis.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

constexpr double extended_epsilon = 1e-32;
// How far updates may amplify rounding errors before the basis is computed afresh.
constexpr double most_wear = 1e6;
// Leaves room for that wear, and for the errors of an ill-conditioned elimination.
constexpr double least_tolerance = 1e-25;
constexpr double double_rounding = 0x1p-53;

void clear(ExtendedVector& vector, Index first, Index count) {
  std::fill_n(vector.hi.begin() + first, count, 0.0);
  std::fill_n(vector.lo.begin() + first, count, 0.0);
}

}  // namespace

std::vector<Index> first_columns(Index count) {
  std::vector<Index> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

Regression::Regression(const Statistics& statistics, Index target, bool fit_intercept)
    : equations(statistics, fit_intercept),
      response(statistics.features() + target),
      contrasts((statistics.weight() - (fit_intercept ? 1.0 : 0.0)).hi) {
  require(target >= 0 && target < statistics.targets(), "target",
          "the position of one of the statistics' targets", static_cast<double>(target));
  const double root_weight = std::sqrt(statistics.weight().hi);
  for (Index column = 0; column < statistics.columns(); ++column) {
    const double squares = equations(column, column).hi;
    // A column computed from others differs from them by its own rounding to doubles.
    const double rounding =
        4 * double_rounding * statistics.mean(column).hi * equations.unit(column) * root_weight;
    noise_levels.push_back(32 * (equations.error(column) + 4 * extended_epsilon * squares));
    const double summation = (64 + 4 * static_cast<double>(features())) * equations.error(column);
    tolerances.push_back(std::min(
        std::max({least_tolerance * squares, rounding * rounding, summation}), squares / 4));
  }
}

ColumnBasis::ColumnBasis(const Regression& regression, std::vector<Index> candidates)
    : regression_(&regression),
      columns_(std::move(candidates)),
      slots_(columns_.size(), -1),
      ridges_(columns_.size()),
      squares_(2 * std::ssize(columns_) + 1),
      fitted_(squares_.size()),
      direction_(squares_.size()) {
  columns_.push_back(regression.response);
}

ColumnBasis::ColumnBasis(const Regression& regression)
    : ColumnBasis(regression, first_columns(regression.features())) {}

DoubleDouble ColumnBasis::unexplained(Index column) const {
  const DoubleDouble rest = entry(column, column) - squares_[column];
  return rest.hi > 0 ? rest : DoubleDouble{};
}

DoubleDouble ColumnBasis::correlation(Index column) const {
  return entry(candidates(), column) - fitted_[column];
}

bool ColumnBasis::accepts(Index column, double ridge) const {
  if (ridge == 0 && size() >= regression_->equations.rank_limit()) return false;
  const double pivot = unexplained(column).hi + ridge;
  const double tolerance = regression_->tolerances[columns_[column]];
  if (pivot <= tolerance || pivot * pivot > tolerance) return pivot > tolerance;

  // Nearly dependent members explain the column with large weights, which magnify their errors.
  std::vector<double> weights(size());
  for (Index i = 0; i < size(); ++i) {
    add_multiple(vectors_[i].hi[column], vectors_[i].hi.data() + candidates() + 1, weights.data(),
                 size());
  }
  double error = 0;
  for (Index a = 0; a < size(); ++a) {
    error += weights[a] * weights[a] *
             (regression_->noise_levels[columns_[members_[a]]] + wear_ * extended_epsilon);
  }
  return pivot > error;
}

void ColumnBasis::add(Index column, double ridge) {
  checkpoint();
  DoubleDouble pivot = unexplained(column) + ridge;
  if (pivot.hi == 0) pivot = extended_epsilon;
  const Index earlier = size();
  slots_[column] = earlier;
  ridges_[column] = ridge;
  members_.push_back(column);
  if (std::ssize(vectors_) == earlier) vectors_.emplace_back(squares_.size());

  clear(direction_, 0, width());
  for (Index other = 0; other <= candidates(); ++other) direction_.set(other, entry(column, other));
  direction_.set(width() - 1, 1.0);
  for (Index i = 0; i < earlier; ++i) {
    direction_.add_multiple(0, -vectors_[i][column], vectors_[i], 0, width() - 1);
  }
  ExtendedVector& added = vectors_[earlier];
  clear(added, 0, added.size());
  added.add_multiple(0, 1.0 / square_root(pivot), direction_, 0, width());
  accumulate(added, 1.0);
  log_determinant_ += std::log(pivot.hi);
}

// Puts in direction_ the unit vector of the span that holds all of the member's weight, and in
// cosines_ its coordinates in the basis. Returns the member's inverse diagonal.
DoubleDouble ColumnBasis::isolate(Index member) {
  checkpoint();
  const Index own = weight_entry(member);
  DoubleDouble squared_length;
  for (Index i = 0; i < size(); ++i) squared_length += vectors_[i][own] * vectors_[i][own];
  const DoubleDouble inverse_length = 1.0 / square_root(squared_length);
  cosines_.resize(size());
  clear(direction_, 0, width());
  for (Index i = 0; i < size(); ++i) {
    cosines_[i] = vectors_[i][own] * inverse_length;
    direction_.add_multiple(0, cosines_[i], vectors_[i], 0, width());
  }
  // That vector is orthogonal to the other members, but for errors that updates have compounded.
  for (const Index other : members_) {
    const DoubleDouble product =
        direction_[other] + direction_[weight_entry(other)] * ridges_[other];
    const DoubleDouble expected = other == member ? inverse_length : DoubleDouble{};
    const double drift = std::abs((product - expected).hi) / std::sqrt(1 + ridges_[other]);
    wear_ = std::max(wear_, drift / extended_epsilon);
  }
  return squared_length;
}

void ColumnBasis::remove(Index member) {
  const double inverse = isolate(member).hi;
  accumulate(direction_, -1.0);
  log_determinant_ += std::log(inverse);

  // A Householder reflection turns the last vector into that direction, and it is dropped.
  const Index last = size() - 1;
  const double sign = cosines_[last].hi < 0 ? -1 : 1;
  direction_.add_multiple(0, sign, vectors_[last], 0, width());
  const DoubleDouble factor = -1.0 / (cosines_[last] * sign + 1.0);
  const Index freed = weight_entry(member);
  const auto fill_slot = [freed, end = width() - 1](ExtendedVector& vector) {
    vector.set(freed, vector[end]);
    vector.set(end, {});
  };
  for (Index i = 0; i < last; ++i) {
    vectors_[i].add_multiple(0, cosines_[i] * factor, direction_, 0, width());
    fill_slot(vectors_[i]);
  }
  fill_slot(squares_);
  fill_slot(fitted_);
  members_[slots_[member]] = members_.back();
  slots_[members_.back()] = slots_[member];
  slots_[member] = -1;
  members_.pop_back();
  wear(inverse * entry(member, member).hi);
}

void ColumnBasis::set_ridge(Index member, double ridge) {
  const DoubleDouble inverse = isolate(member);
  const DoubleDouble growth = exact_sum(ridge, -ridges_[member]) * inverse + 1.0;
  ridges_[member] = ridge;
  if (growth.hi * most_wear < 1) {
    assign(members_, ridges_);
    return;
  }
  const DoubleDouble shrinkage = 1.0 / growth;
  const DoubleDouble stretch = square_root(shrinkage) - 1.0;
  for (Index i = 0; i < size(); ++i) {
    vectors_[i].add_multiple(0, cosines_[i] * stretch, direction_, 0, width());
  }
  accumulate(direction_, shrinkage - 1.0);
  log_determinant_ += std::log(growth.hi);
  wear(std::max(growth.hi, shrinkage.hi));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller may pass members_ itself.
void ColumnBasis::assign(std::vector<Index> members, std::span<const double> ridges_by_column) {
  clear(squares_, 0, width());
  clear(fitted_, 0, width());
  for (const Index member : members_) slots_[member] = -1;
  members_.clear();
  log_determinant_ = 0;
  wear_ = 0;
  for (const Index member : members) add(member, ridges_by_column[member]);
}

void ColumnBasis::accumulate(const ExtendedVector& vector, DoubleDouble factor) {
  fitted_.add_multiple(0, factor * vector[candidates()], vector, 0, width());
  for (Index i = 0; i < width(); ++i) squares_.set(i, squares_[i] + factor * vector[i] * vector[i]);
}

void ColumnBasis::wear(double amplification) {
  wear_ += 1 + amplification;
  if (wear_ > most_wear) assign(members_, ridges_);
}

}  // namespace pacbayes
