#pragma once

#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

enum class Precision {
  automatic,  // extended where it costs little, or where the fast sums turn out to be too coarse
  fast,       // products in doubles, added up in double-double
  extended,   // exact products
};

// The most features and targets, together, that Statistics accepts.
constexpr Index max_columns = 8192;

struct ShiftedSums;

// Everything that Gaussian linear regression needs from the rows: the total weight, and the means
// and centred cross-products of the columns, features first and targets after, in double-double.
// It is a value. A call that throws leaves it as it was.
class Statistics {
 public:
  // No rows and no shape: the first update or merge sets the shape.
  Statistics() = default;
  // No rows. Throws InputError past max_columns, before allocating.
  Statistics(Index features, Index targets);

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
  // is features() + k), or -1 for a column of zeros.
  Statistics remap(std::span<const Index> features, std::span<const Index> targets) const;

  Index features() const { return features_; }
  Index targets() const { return targets_; }
  Index columns() const { return features_ + targets_; }
  // Rows of positive weight, which bounds the rank.
  Index rows() const { return rows_; }
  DoubleDouble weight() const { return weight_; }
  DoubleDouble mean(Index column) const { return means_[column]; }
  double standard_deviation(Index column) const;

  // The weighted sum of column i times column j, about their means if `centred` and otherwise
  // about zero. A column's centred sum with itself is exactly 0 only if the column is constant.
  DoubleDouble cross(Index i, Index j, bool centred) const;

  // The rounding error of cross(i, j, centred) is about sqrt(error(i) * error(j)).
  double error(Index column, bool centred) const;

  // Throws InputError if there are no rows, and LocatedError for a column whose sum of squares is
  // too large or too small for doubles. Every solver starts with it.
  void require_solvable(bool centred) const;

  // All of the state but the shape, as docs/formats.md lays it out. from_values checks its input.
  std::vector<double> values() const;
  static Statistics from_values(Index features, Index targets, std::span<const double> values);

 private:
  void require_shape(Index features, Index targets) const;
  Statistics with_batch(const Rows& x, const Rows& y, const Rows* weights, bool extended,
                        const Execution& execution) const;
  static Statistics of_sums(ShiftedSums sums, Index features);
  void absorb(const Statistics& other);
  bool is_finite() const;

  Index features_ = 0;
  Index targets_ = 0;
  Index rows_ = 0;
  DoubleDouble weight_;
  ExtendedVector means_;
  ExtendedVector cross_;  // the lower triangle
  std::vector<double> errors_;
};

}  // namespace pacbayes
