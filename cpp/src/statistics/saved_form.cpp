// Statistics as one array of doubles, which docs/formats.md lays out.

#include <string>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/statistics/statistics.hpp"
#include "statistics/checks.hpp"

namespace pacbayes {
namespace {

constexpr Index scalar_values = 3;  // rows, and the two parts of the weight
constexpr const char* wrong_size = "have the wrong size for their columns";

void check(bool holds, const char* fault) {
  if (!holds) throw InputError(std::string("the saved statistics ") + fault);
}

bool is_count(double value, double limit) {
  return value >= 0 && value < limit && value == std::floor(value);
}

// Removes the first `count` values, and returns them.
std::span<const double> take(std::span<const double>& values, Index count) {
  check(count <= std::ssize(values), wrong_size);
  return std::exchange(values, values.subspan(count)).first(count);
}

void read(std::span<const double>& values, std::vector<double>& part) {
  std::ranges::copy(take(values, std::ssize(part)), part.begin());
}

void read(std::span<const double>& values, ExtendedVector& part) {
  read(values, part.hi);
  read(values, part.lo);
  for (Index k = 0; k < part.size(); ++k) {
    check(std::abs(part.lo[k]) <= 0x1p-51 * std::abs(part.hi[k]), "are not normalised");
  }
}

void read(std::span<const double>& values, Index width, LevelSums& levels) {
  constexpr const char* misplaced = "have a level's sums in impossible columns";
  read(values, levels.weights);
  Index level = 0;
  for (const double length : take(values, levels.range.count)) {
    check(is_count(length, max_columns + 1), misplaced);
    levels.starts[level + 1] = levels.starts[level] + static_cast<Index>(length);
    ++level;
  }
  for (const double column : take(values, levels.starts.back())) {
    check(is_count(column, static_cast<double>(width)), misplaced);
    levels.columns.push_back(static_cast<std::int32_t>(column));
    check(!levels.range.contains(levels.columns.back()), misplaced);
  }
  for (level = 0; level < levels.range.count; ++level) {
    for (Index k = levels.starts[level] + 1; k < levels.starts[level + 1]; ++k) {
      check(levels.columns[k - 1] < levels.columns[k], misplaced);
    }
  }
  levels.sums = ExtendedVector(levels.starts.back());
  read(values, levels.sums);
}

void check_correlations(const Statistics& statistics) {
  const LevelSums& levels = statistics.levels();
  std::vector<double> lengths;
  for (Index i = 0; i < statistics.columns(); ++i) {
    const double square = statistics.cross(i, i, true).hi, error = statistics.error(i, true);
    check(square >= 0 && error >= 0, "have a negative sum of squares");
    lengths.push_back(std::sqrt(square + least_solvable) + 4 * std::sqrt(error));
  }
  const auto check_pair = [&](Index i, Index j) {
    check(std::abs(statistics.cross(i, j, true).hi) / lengths[i] <= 1.001 * lengths[j],
          "have a correlation beyond 1");
  };
  for (Index a = 0; a < statistics.columns() - levels.range.count; ++a) {
    for (Index b = 0; b < a; ++b) check_pair(levels.range.column_at(a), levels.range.column_at(b));
  }
  double weight = 0;
  for (Index level = 0; level < levels.range.count; ++level) {
    check(levels.weights.hi[level] >= 0, "have a level of negative weight");
    weight += levels.weights.hi[level];
    for (Index k = levels.starts[level]; k < levels.starts[level + 1]; ++k) {
      check_pair(levels.range.first + level, levels.columns[k]);
    }
  }
  check(weight <= 1.001 * statistics.weight().hi, "have more weight in their levels than in all");
}

}  // namespace

std::vector<double> Statistics::values() const {
  const LevelRange range = levels_.range;
  std::vector<double> values;
  const auto write = [&](const auto&... parts) {
    (values.insert(values.end(), parts.begin(), parts.end()), ...);
  };
  if (range.count > 0) write(std::vector{-range.count, range.first});
  write(std::vector{static_cast<double>(rows_), weight_.hi, weight_.lo}, means_.hi, means_.lo,
        errors_, cross_.hi, cross_.lo, levels_.weights.hi, levels_.weights.lo);
  for (Index level = 0; level < range.count; ++level) {
    values.push_back(static_cast<double>(levels_.starts[level + 1] - levels_.starts[level]));
  }
  write(levels_.columns, levels_.sums.hi, levels_.sums.lo);
  return values;
}

Statistics Statistics::from_values(Index features, Index targets, std::span<const double> values) {
  if (features == 0 && targets == 0) return {};
  LevelRange range;
  if (!values.empty() && values[0] < 0) {
    const auto ends = take(values, 2);
    check(is_count(-ends[0], 0x1p31) && is_count(ends[1], 0x1p31) &&
              ends[1] - ends[0] <= static_cast<double>(features),
          "have an impossible row count, or a category that is not among the features");
    range = {static_cast<Index>(ends[1]), static_cast<Index>(-ends[0])};
  }
  require_within_limits(features, targets, range);
  const Index width = features + targets;
  const Index least = scalar_values + 3 * width + 2 * triangle_size(width - range.count);
  check(range.count > 0 ? std::ssize(values) > least : std::ssize(values) == least, wrong_size);
  check(all_finite(values), "are not finite");
  const auto scalars = take(values, scalar_values);
  check(is_count(scalars[0], 0x1p53) && scalars[1] >= 0 && (scalars[0] > 0) == (scalars[1] > 0) &&
            std::abs(scalars[2]) <= 0x1p-52 * scalars[1],
        "have an impossible row count");

  Statistics result(features, targets, range);
  result.rows_ = static_cast<Index>(scalars[0]);
  result.weight_ = {scalars[1], scalars[2]};
  read(values, result.means_);
  read(values, result.errors_);
  read(values, result.cross_);
  read(values, width, result.levels_);
  check(values.empty(), wrong_size);
  check_correlations(result);
  return result;
}

}  // namespace pacbayes
