#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/rows/rows.hpp"
#include "pacbayes/statistics/level_sums.hpp"

namespace pacbayes {

enum class Precision {
  automatic,  // extended where it costs little, or where the fast sums turn out to be too coarse
  fast,       // products in doubles, added up in double-double
  extended,   // exact products
};

// The largest category is kept apart, as LevelSums, if it has more than `many_levels`. It may have
// `max_levels`, and the other features and the targets may be `max_columns` together.
constexpr Index many_levels = 1000;
constexpr Index max_levels = Index{1} << 22;
constexpr Index max_columns = 8192;

// The category that a pass keeps apart, given the largest.
constexpr LevelRange kept_apart(LevelRange largest) {
  return largest.count > many_levels ? largest : LevelRange{};
}

// Throws InputError for a shape past those limits.
void require_within_limits(Index features, Index targets, LevelRange apart);

struct ShiftedSums;

// Everything that Gaussian linear regression needs from the rows: the total weight, and the means
// and centred cross-products of the columns, features first and targets after, in double-double.
// It is a value. A call that throws leaves it as it was.
class Statistics {
 public:
  // No rows and no shape: the first update or merge sets the shape.
  Statistics() = default;
  // No rows. Throws InputError past the limits, before allocating.
  Statistics(Index features, Index targets, LevelRange apart = {});

  // Adds rows. `weights` is null or one column of counts, at least 0. No bit of the result depends
  // on the number of threads. Throws InputError for a wrong shape and LocatedError for a bad value.
  void update(const Rows& x, const Rows& y, const Rows* weights = nullptr,
              Precision precision = Precision::automatic, const Execution& execution = {});
  // The same, as a new value.
  Statistics updated(const Rows& x, const Rows& y, const Rows* weights, Precision precision,
                     const Execution& execution) const;

  // The statistics of each increasing list of rows, in fast precision and on one thread.
  static std::vector<Statistics> of_parts(const Rows& x, const Rows& y,
                                          const std::vector<std::vector<Index>>& parts);

  // Adds the rows that `other` has seen. Throws InputError if the shapes differ.
  void merge(const Statistics& other);

  // The statistics of other columns of the same rows. Each entry is a column of this (so target k
  // is features() + k), or -1 for a column of zeros. `apart` is a category of the result, of any
  // size, to keep apart. By default it is the one that is apart now, if its levels stay many and
  // side by side.
  Statistics remap(std::span<const Index> features, std::span<const Index> targets,
                   std::optional<LevelRange> apart = {}) const;
  // The same columns, with this category apart, or none.
  Statistics with_levels_apart(LevelRange range) const;

  // For a feature that is 0 where it is blank, and is followed by the indicator of those rows: its
  // mean over the other rows, or 0 if there are none. Neither column may be a level kept apart.
  double mean_of_present(Index column) const;
  // The statistics of the same rows with a value in the blanks of each of some such features.
  Statistics filled(const std::vector<std::pair<Index, double>>& values) const;

  // The statistics of the same rows, with each weight times `factor`, which is from 0 to 1.
  Statistics decayed(double factor) const;

  Index features() const { return features_; }
  Index targets() const { return targets_; }
  Index columns() const { return features_ + targets_; }
  // Rows of positive weight, which bounds the rank.
  Index rows() const { return rows_; }
  DoubleDouble weight() const { return weight_; }
  DoubleDouble mean(Index column) const { return means_[column]; }
  double standard_deviation(Index column) const;
  // The category that is kept apart, whose range is empty if there is none.
  const LevelSums& levels() const { return levels_; }

  // The weighted sum of column i times column j, about their means if `centred` and otherwise
  // about zero. A column's centred sum with itself is exactly 0 only if the column is constant.
  DoubleDouble cross(Index i, Index j, bool centred) const;

  // The rounding error of cross(i, j, centred) is about sqrt(error(i) * error(j)).
  double error(Index column, bool centred) const;

  // Throws InputError if there are no rows, and LocatedError for a column whose sum of squares is
  // too large or too small for doubles. Every solver starts with it.
  void require_solvable(bool centred) const;
  // Throws InputError, naming `method`, if a dense matrix of all the columns would be too large.
  void require_dense(const char* method) const;

  // All of the state but the shape, as docs/formats.md lays it out. from_values checks its input.
  std::vector<double> values() const;
  static Statistics from_values(Index features, Index targets, std::span<const double> values);

 private:
  void require_shape(Index features, Index targets) const;
  Statistics with_batch(const Rows& x, const Rows& y, const Rows* weights, bool extended,
                        const Execution& execution) const;
  static Statistics of_sums(ShiftedSums sums, Index features, LevelSums levels = {});
  DoubleDouble level_cross(Index level_column, Index other, bool centred) const;
  void absorb(const Statistics& other);
  bool is_finite() const;

  Index features_ = 0;
  Index targets_ = 0;
  Index rows_ = 0;
  DoubleDouble weight_;
  ExtendedVector means_;
  ExtendedVector cross_;  // the lower triangle, of the columns that are not apart
  LevelSums levels_;
  std::vector<double> errors_;
};

}  // namespace pacbayes
