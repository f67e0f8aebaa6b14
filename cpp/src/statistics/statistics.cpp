#include "pacbayes/statistics/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "pacbayes/base/errors.hpp"
#include "statistics/checks.hpp"
#include "statistics/compact_sums.hpp"
#include "statistics/precision_probe.hpp"
#include "statistics/shifted_sums.hpp"

namespace pacbayes {
namespace {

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

void require_within_limits(Index features, Index targets, LevelRange apart) {
  require(features >= 0, "the number of features", "at least 0", features);
  require(targets >= 1, "the number of targets", "at least 1", targets);
  require(apart.first >= 0 && apart.count >= 0 && apart.count <= features &&
              apart.first <= features - apart.count,
          "a category", "among the features", apart.first);
  if (apart.count > max_levels) {
    throw InputError("a category has " + std::to_string(apart.count) +
                     " levels, but the limit is " + std::to_string(max_levels));
  }
  const Index others = features - apart.count;
  if (others > max_columns || targets > max_columns - others) {
    const std::string aside = apart.count > 0 ? ", besides the largest category" : "";
    throw InputError("there are " + std::to_string(others) + " features and " +
                     std::to_string(targets) + " target(s)" + aside + ", but the limit is " +
                     std::to_string(max_columns) + " columns in all");
  }
}

Statistics::Statistics(Index features, Index targets, LevelRange apart)
    : features_(features), targets_(targets) {
  require_within_limits(features, targets, apart);
  means_ = ExtendedVector(columns());
  cross_ = ExtendedVector(triangle_size(columns() - apart.count));
  if (apart.count > 0) levels_ = LevelSums::empty(apart);
  errors_.resize(columns());
}

void Statistics::require_shape(Index features, Index targets) const {
  if (columns() == 0) return;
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
  const LevelRange apart = kept_apart(x.largest_category());
  require_within_limits(x.columns(), y.columns(), apart);
  require(y.size() == x.size(), "the number of rows of y", "that of X", y.size());
  if (weights != nullptr) {
    require(weights->size() == x.size() && weights->columns() == 1, "the number of weights",
            "the number of rows", weights->size() * weights->columns());
  }
  if (x.size() == 0) return columns() > 0 ? *this : Statistics(x.columns(), y.columns(), apart);
  if (precision != Precision::automatic) {
    return with_batch(x, y, weights, precision == Precision::extended, execution);
  }
  // The fast pass is its own probe: unlike a sample of rows it cannot miss anything, and it adds
  // little to an extended pass.
  const Index features = x.columns() - apart.count, width = features + y.columns();
  const bool small = x.size() <= std::max((Index{1} << 18) / (width * width), width / 4);
  if (!small && rows_ + x.size() > features + 1) {
    Statistics fast = with_batch(x, y, weights, false, execution);
    if (is_precise_enough(fast, x, execution)) return fast;
  }
  return with_batch(x, y, weights, true, execution);
}

Statistics Statistics::with_batch(const Rows& x, const Rows& y, const Rows* weights, bool extended,
                                  const Execution& execution) const {
  const LevelRange apart = kept_apart(x.largest_category());
  LevelSums levels;
  ShiftedSums sums;
  try {
    const Rows others = apart.count > 0 ? x.without(apart).beside(y) : x.beside(y);
    sums =
        (others.is_compact() ? compact_sums : shifted_sums)(others, weights, extended, execution);
    if (apart.count > 0) levels = LevelSums::of_rows(x.beside(y), weights, apart, execution);
  } catch (const LocatedError& error) {
    // The passes number the columns in their own ways.
    if (error.array == "X") x.require_finite("X");
    throw;
  }
  if (!all_finite(sums.products.hi)) require_finite(x, y);
  Statistics batch = of_sums(std::move(sums), x.columns(), std::move(levels));
  batch.absorb(*this);
  return batch;
}

std::vector<Statistics> Statistics::of_parts(const Rows& x, const Rows& y,
                                             const std::vector<std::vector<Index>>& parts) {
  require(y.size() == x.size(), "the number of rows of y", "that of X", y.size());
  const LevelRange apart = kept_apart(x.largest_category());
  std::vector<Statistics> results(parts.size(), Statistics(x.columns(), y.columns(), apart));
  if (x.is_compact()) {
    for (std::size_t k = 0; k < parts.size(); ++k) {
      if (parts[k].empty()) continue;
      results[k].update(x.select(parts[k]), y.select(parts[k]), nullptr, Precision::fast, {1});
    }
    return results;
  }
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

Statistics Statistics::of_sums(ShiftedSums sums, Index features, LevelSums levels) {
  const LevelRange range = levels.range;
  const Index width = std::ssize(sums.shifts), last_row = triangle_size(width);
  Statistics batch;
  batch.features_ = features;
  batch.targets_ = width + range.count - features;
  batch.rows_ = sums.rows;
  batch.weight_ = sums.weight;
  batch.means_ = ExtendedVector(batch.columns());
  batch.errors_.resize(batch.columns());
  ExtendedVector& products = sums.products;  // centred where they lie
  for (Index j = 0; j < width; ++j) {
    const Index row = triangle_size(j), column = range.column_at(j);
    const DoubleDouble offset = sums.rows > 0 ? products[last_row + j] / sums.weight : 0;
    if (sums.rows > 0) batch.means_.set(column, offset + sums.shifts[j]);
    if (sums.rows == 0 || !sums.varies[j]) {
      std::fill_n(&products.hi[row], j + 1, 0.0);
      std::fill_n(&products.lo[row], j + 1, 0.0);
      continue;
    }
    batch.errors_[column] = sums.relative_error * products.hi[row + j] + 4 * least_positive;
    products.add_multiple(row, -offset, products, last_row, j + 1);
    if (products.hi[row + j] <= 0) products.set(row + j, least_positive);
  }
  products.hi.resize(last_row);
  products.lo.resize(last_row);
  batch.cross_ = std::move(products);
  for (Index level = 0; level < range.count && sums.rows > 0; ++level) {
    batch.means_.set(range.first + level, levels.weights[level] / sums.weight);
    batch.errors_[range.first + level] = sums.relative_error * levels.weights.hi[level];
  }
  batch.levels_ = std::move(levels);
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
  } else if (other.rows_ > 0 && other.levels_.range != levels_.range) {
    require_dense("a sum of statistics whose largest categories differ");
    *this = with_levels_apart({});
    absorb(other.with_levels_apart({}));
  } else if (other.rows_ > 0) {
    require(rows_ < (Index{1} << 53) - other.rows_, "the number of rows", "under 2^53", rows_);
    const LevelRange range = levels_.range;
    const DoubleDouble total = weight_ + other.weight_;
    const DoubleDouble share = weight_ / total;
    const DoubleDouble between = share * other.weight_;
    ExtendedVector gaps(columns() - range.count);
    cross_.add(other.cross_);
    for (Index place = 0; place < gaps.size(); ++place) {
      const Index j = range.column_at(place), diagonal = triangle_index(place, place);
      const DoubleDouble gap = means_[j] - other.means_[j];
      gaps.set(place, gap);
      cross_.add_multiple(triangle_size(place), gap * between, gaps, 0, place + 1);
      if (gap.hi != 0 && cross_.hi[diagonal] == 0) cross_.set(diagonal, least_positive);
      means_.set(j, other.means_[j] + gap * share);
      errors_[j] += other.errors_[j] + extended_epsilon * cross_.hi[diagonal] +
                    std::abs(extended_epsilon * means_.hi[j] * gap.hi) * between.hi;
    }
    if (range.count > 0) levels_ = levels_.plus(other.levels_);
    for (Index level = 0; level < range.count; ++level) {
      const Index j = range.first + level;
      means_.set(j, levels_.weights[level] / total);
      errors_[j] += other.errors_[j] + extended_epsilon * levels_.weights.hi[level];
    }
    weight_ = total;
    rows_ += other.rows_;
  }
  if (!is_finite()) refuse_overflow(*this);
}

bool Statistics::is_finite() const {
  return std::isfinite(weight_.hi) && all_finite(means_.hi) && all_finite(cross_.hi) &&
         all_finite(errors_) && all_finite(levels_.sums.hi);
}

Statistics Statistics::decayed(double factor) const {
  require(factor >= 0 && factor <= 1, "the factor", "from 0 to 1", factor);
  if (rows_ == 0 || factor == 1) return *this;
  // Sums that sink this low are forgotten, or they would end up too small to solve with.
  constexpr double faded = 1e-290;
  const LevelRange range = levels_.range;
  if (weight_.hi * factor < faded) return {features_, targets_, range};
  Statistics result = *this;
  result.weight_ = weight_ * factor;
  result.cross_ = ExtendedVector(cross_.size());
  result.cross_.add_multiple(0, factor, cross_, 0, cross_.size());
  for (double& error : result.errors_) error = error > 0 ? error * factor + least_positive : 0;
  std::vector<bool> forgotten(columns());
  for (Index j = 0; j < columns(); ++j) {
    const double square = cross(j, j, true).hi;
    forgotten[j] = square > 0 && square * factor < faded;
    if (!forgotten[j]) continue;
    result.means_.set(j,
                      means_.hi[j] * means_.hi[j] * result.weight_.hi < faded ? 0 : means_.hi[j]);
    result.errors_[j] = 0;
    for (Index a = 0, b = range.place_of(j); a < columns() - range.count && !range.contains(j);
         ++a) {
      result.cross_.set(triangle_index(std::max(a, b), std::min(a, b)), 0);
    }
  }
  result.levels_ = LevelSums();
  result.levels_.range = range;
  for (Index level = 0; level < range.count; ++level) {
    const double kept = result.means_.hi[range.first + level] == 0 ? 0 : factor;
    for (Index k = levels_.starts[level]; k < levels_.starts[level + 1]; ++k) {
      const Index column = levels_.columns[k];
      if (forgotten[column] && result.means_.hi[column] == 0) continue;
      result.levels_.append(column, levels_.sums[k] * kept);
    }
    result.levels_.end_level(levels_.weights[level] * kept);
  }
  return result;
}

DoubleDouble Statistics::cross(Index i, Index j, bool centred) const {
  const LevelRange range = levels_.range;
  if (range.contains(i)) return level_cross(i, j, centred);
  if (range.contains(j)) return level_cross(j, i, centred);
  const DoubleDouble sum =
      cross_[triangle_index(range.place_of(std::max(i, j)), range.place_of(std::min(i, j)))];
  return centred ? sum : sum + weight_ * means_[i] * means_[j];
}

DoubleDouble Statistics::level_cross(Index level_column, Index other, bool centred) const {
  const LevelRange range = levels_.range;
  if (range.contains(other) && other > level_column) std::swap(other, level_column);
  const Index level = level_column - range.first;
  const DoubleDouble weight = levels_.weights[level];
  DoubleDouble sum = other == level_column ? weight : 0;
  if (!range.contains(other)) sum = levels_.sum(level, other);
  if (!centred) return sum;
  const auto is_constant = [&](Index column) {
    const Index place = range.place_of(column);
    if (!range.contains(column)) return cross_.hi[triangle_index(place, place)] == 0;
    return std::abs((weight_ - levels_.weights[column - range.first]).hi) <= 0x1p-80 * weight_.hi;
  };
  if (is_constant(level_column) || is_constant(other)) return 0;
  // From the weights, where a mean that came from fast sums could pass 1.
  const DoubleDouble mean =
      range.contains(other) ? levels_.weights[other - range.first] / weight_ : means_[other];
  return sum - weight * mean;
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

void Statistics::require_dense(const char* method) const {
  if (columns() <= max_columns) return;
  throw InputError("a category has " + std::to_string(levels_.range.count) +
                   " levels, which makes " + std::to_string(columns()) + " columns, but " + method +
                   " takes " + std::to_string(max_columns) + " at most");
}

}  // namespace pacbayes
