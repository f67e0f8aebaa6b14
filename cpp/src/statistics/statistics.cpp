#include "pacbayes/statistics/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "pacbayes/base/errors.hpp"
#include "statistics/precision_probe.hpp"
#include "statistics/shifted_sums.hpp"

namespace pacbayes {
namespace {

constexpr double extended_epsilon = 0x1p-106;
// Stands for a positive sum of squares that underflowed, which 0 would pass off as a constant.
constexpr double least_positive = std::numeric_limits<double>::denorm_min();
constexpr double least_solvable = 1e-305;
constexpr Index scalar_values = 3;  // rows, and the two parts of the weight

bool all_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

void require_column_counts(Index features, Index targets) {
  require(features >= 0, "the number of features", "at least 0", features);
  require(targets >= 1, "the number of targets", "at least 1", targets);
  if (features > max_columns || targets > max_columns - features) {
    throw InputError("there are " + std::to_string(features) + " features and " +
                     std::to_string(targets) + " target(s), but the limit is " +
                     std::to_string(max_columns) + " columns in all");
  }
}

[[noreturn]] void refuse_column(const Statistics& statistics, Index column, const char* size) {
  const bool is_feature = column < statistics.features();
  throw LocatedError(
      std::string("the values are too ") + size + " for doubles to square and add: rescale them",
      is_feature ? "X" : "y", LocatedError::no_row,
      {is_feature ? column : column - statistics.features()});
}

[[noreturn]] void refuse_overflow(const Statistics& statistics) {
  for (Index j = 0; j < statistics.columns(); ++j) {
    if (!std::isfinite(statistics.cross(j, j, true).hi)) refuse_column(statistics, j, "large");
  }
  throw InputError("the values or weights are too large for doubles to add: rescale them");
}

void require_finite(const Rows& x, const Rows& y) {
  x.require_finite("X");
  y.require_finite("y");
}

}  // namespace

Statistics::Statistics(Index features, Index targets) : features_(features), targets_(targets) {
  require_column_counts(features, targets);
  means_ = ExtendedVector(columns());
  cross_ = ExtendedVector(triangle_size(columns()));
  errors_.resize(columns());
}

void Statistics::require_shape(Index features, Index targets) const {
  if (columns() == 0) return require_column_counts(features, targets);
  if (features != features_) {
    throw InputError("X has " + std::to_string(features) + " columns, but the earlier rows had " +
                     std::to_string(features_));
  }
  if (targets != targets_) {
    throw InputError("y has " + std::to_string(targets) + " columns, but the earlier rows had " +
                     std::to_string(targets_));
  }
}

void Statistics::update(const Rows& x, const Rows& y, const Rows* weights, Precision precision,
                        const Execution& execution) {
  *this = updated(x, y, weights, precision, execution);
}

Statistics Statistics::updated(const Rows& x, const Rows& y, const Rows* weights,
                               Precision precision, const Execution& execution) const {
  require_shape(x.columns(), y.columns());
  require(y.size() == x.size(), "the number of rows of y", "that of X", y.size());
  if (weights != nullptr) {
    require(weights->size() == x.size() && weights->columns() == 1, "the number of weights",
            "the number of rows", weights->size() * weights->columns());
  }
  if (x.size() == 0) return columns() > 0 ? *this : Statistics(x.columns(), y.columns());
  if (precision != Precision::automatic) {
    return with_batch(x, y, weights, precision == Precision::extended, execution);
  }
  // The fast pass is its own probe: unlike a sample of rows it cannot miss anything, and it adds
  // little to an extended pass.
  const Index width = x.columns() + y.columns();
  const bool small = x.size() <= std::max((Index{1} << 18) / (width * width), width / 4);
  if (!small && rows_ + x.size() > x.columns() + 1) {
    Statistics fast = with_batch(x, y, weights, false, execution);
    if (is_precise_enough(fast)) return fast;
  }
  return with_batch(x, y, weights, true, execution);
}

Statistics Statistics::with_batch(const Rows& x, const Rows& y, const Rows* weights, bool extended,
                                  const Execution& execution) const {
  ShiftedSums sums = shifted_sums(x.beside(y), weights, extended, execution);
  if (!all_finite(sums.products.hi)) require_finite(x, y);
  Statistics batch = of_sums(std::move(sums), x.columns());
  batch.absorb(*this);
  return batch;
}

std::vector<Statistics> Statistics::of_parts(const Rows& x, const Rows& y,
                                             const std::vector<std::vector<Index>>& parts) {
  require(y.size() == x.size(), "the number of rows of y", "that of X", y.size());
  std::vector<Statistics> results(parts.size(), Statistics(x.columns(), y.columns()));
  std::vector<std::span<const Index>> filled;
  for (const auto& part : parts) {
    if (!part.empty()) filled.emplace_back(part);
  }
  auto sums = shifted_sums_of_parts(x.beside(y), filled);
  for (std::size_t k = 0, next = 0; k < parts.size(); ++k) {
    if (parts[k].empty()) continue;
    ShiftedSums& own = sums[next++];
    if (!all_finite(own.products.hi)) require_finite(x.select(parts[k]), y.select(parts[k]));
    results[k].absorb(of_sums(std::move(own), x.columns()));
  }
  return results;
}

Statistics Statistics::of_sums(ShiftedSums sums, Index features) {
  Statistics batch(features, std::ssize(sums.shifts) - features);
  const Index width = batch.columns(), last_row = triangle_size(width);
  batch.rows_ = sums.rows;
  batch.weight_ = sums.weight;
  for (Index j = 0; j < width && sums.rows > 0; ++j) {
    const DoubleDouble offset = sums.products[last_row + j] / sums.weight;
    const Index row = triangle_size(j);
    batch.means_.set(j, offset + sums.shifts[j]);
    if (!sums.varies[j]) continue;
    batch.errors_[j] = sums.relative_error * sums.products.hi[row + j] + 4 * least_positive;
    sums.products.add_multiple(row, -offset, sums.products, last_row, j + 1);
    std::copy_n(&sums.products.hi[row], j + 1, &batch.cross_.hi[row]);
    std::copy_n(&sums.products.lo[row], j + 1, &batch.cross_.lo[row]);
    if (batch.cross_.hi[row + j] <= 0) batch.cross_.set(row + j, least_positive);
  }
  return batch;
}

void Statistics::merge(const Statistics& other) {
  if (other.columns() == 0) return;
  require_shape(other.features_, other.targets_);
  Statistics sum = other;
  sum.absorb(*this);
  *this = std::move(sum);
}

void Statistics::absorb(const Statistics& other) {
  if (other.rows_ > 0 && rows_ == 0) {
    *this = other;
  } else if (other.rows_ > 0) {
    require(rows_ < (Index{1} << 53) - other.rows_, "the number of rows", "under 2^53", rows_);
    const DoubleDouble total = weight_ + other.weight_;
    const DoubleDouble share = weight_ / total;
    const DoubleDouble between = share * other.weight_;
    ExtendedVector gaps(columns());
    cross_.add(other.cross_);
    for (Index j = 0; j < columns(); ++j) {
      const DoubleDouble gap = means_[j] - other.means_[j];
      const Index diagonal = triangle_index(j, j);
      gaps.set(j, gap);
      cross_.add_multiple(triangle_size(j), gap * between, gaps, 0, j + 1);
      if (gap.hi != 0 && cross_.hi[diagonal] == 0) cross_.set(diagonal, least_positive);
      means_.set(j, other.means_[j] + gap * share);
      errors_[j] += other.errors_[j] + extended_epsilon * cross_.hi[diagonal] +
                    std::abs(extended_epsilon * means_.hi[j] * gap.hi) * between.hi;
    }
    weight_ = total;
    rows_ += other.rows_;
  }
  if (!is_finite()) refuse_overflow(*this);
}

bool Statistics::is_finite() const {
  return std::isfinite(weight_.hi) && all_finite(means_.hi) && all_finite(cross_.hi) &&
         all_finite(errors_);
}

Statistics Statistics::remap(std::span<const Index> features,
                             std::span<const Index> targets) const {
  Statistics result(std::ssize(features), std::ssize(targets));
  std::vector<Index> sources(features.begin(), features.end());
  sources.insert(sources.end(), targets.begin(), targets.end());
  result.rows_ = rows_;
  result.weight_ = weight_;
  for (Index i = 0; i < result.columns(); ++i) {
    const Index source = sources[i];
    require(source >= -1 && source < columns(), "a column", "one that exists, or -1", source);
    if (source < 0) continue;
    result.means_.set(i, means_[source]);
    result.errors_[i] = errors_[source];
    for (Index j = 0; j <= i; ++j) {
      if (sources[j] >= 0) result.cross_.set(triangle_index(i, j), cross(source, sources[j], true));
    }
  }
  return result;
}

DoubleDouble Statistics::cross(Index i, Index j, bool centred) const {
  const DoubleDouble sum = cross_[triangle_index(std::max(i, j), std::min(i, j))];
  return centred ? sum : sum + weight_ * means_[i] * means_[j];
}

double Statistics::standard_deviation(Index column) const {
  return rows_ > 0 ? std::sqrt(cross(column, column, true).hi) / std::sqrt(weight_.hi) : 0;
}

double Statistics::error(Index column, bool centred) const {
  return errors_[column] + (centred ? 0 : 4 * extended_epsilon * cross(column, column, false).hi);
}

void Statistics::require_solvable(bool centred) const {
  if (rows_ == 0) throw InputError("there are no rows, or every weight is zero");
  for (Index j = 0; j < columns(); ++j) {
    const double square = cross(j, j, centred).hi;
    if (!std::isfinite(square)) refuse_column(*this, j, "large");
    const bool present = square != 0 || (!centred && means_.hi[j] != 0);
    if (present && square < least_solvable) refuse_column(*this, j, "small");
  }
}

std::vector<double> Statistics::values() const {
  std::vector<double> values{static_cast<double>(rows_), weight_.hi, weight_.lo};
  for (const auto* part : {&means_.hi, &means_.lo, &errors_, &cross_.hi, &cross_.lo}) {
    values.insert(values.end(), part->begin(), part->end());
  }
  return values;
}

Statistics Statistics::from_values(Index features, Index targets, std::span<const double> values) {
  const auto check = [](bool holds, const char* fault) {
    if (!holds) throw InputError(std::string("the saved statistics ") + fault);
  };
  if (features == 0 && targets == 0) return {};
  require_column_counts(features, targets);
  const Index width = features + targets;
  check(std::ssize(values) == scalar_values + 3 * width + 2 * triangle_size(width),
        "have the wrong size for their columns");
  check(all_finite(values), "are not finite");
  check(values[0] >= 0 && values[0] < 0x1p53 && values[0] == std::floor(values[0]) &&
            values[1] >= 0 && (values[0] > 0) == (values[1] > 0) &&
            std::abs(values[2]) <= 0x1p-52 * values[1],
        "have an impossible row count");

  Statistics result(features, targets);
  result.rows_ = static_cast<Index>(values[0]);
  result.weight_ = {values[1], values[2]};
  auto next = values.begin() + scalar_values;
  for (auto* part : {&result.means_.hi, &result.means_.lo, &result.errors_, &result.cross_.hi,
                     &result.cross_.lo}) {
    std::copy_n(next, part->size(), part->begin());
    next += std::ssize(*part);
  }
  for (const auto* part : {&result.means_, &result.cross_}) {
    for (Index k = 0; k < part->size(); ++k) {
      check(std::abs(part->lo[k]) <= 0x1p-51 * std::abs(part->hi[k]), "are not normalised");
    }
  }
  std::vector<double> lengths;
  for (Index i = 0; i < width; ++i) {
    const double square = result.cross(i, i, true).hi;
    check(square >= 0 && result.errors_[i] >= 0, "have a negative sum of squares");
    lengths.push_back(std::sqrt(square + least_solvable) + 4 * std::sqrt(result.errors_[i]));
    for (Index j = 0; j < i; ++j) {
      check(std::abs(result.cross(i, j, true).hi) / lengths[i] <= 1.001 * lengths[j],
            "have a correlation beyond 1");
    }
  }
  return result;
}

}  // namespace pacbayes
