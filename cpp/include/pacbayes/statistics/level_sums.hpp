#pragma once

#include <cstdint>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// One category's rows of X'WX. They are about zero, where they are sparse: the category's own block
// is diagonal, and a level meets only the columns that its rows fill.
struct LevelSums {
  LevelRange range;
  ExtendedVector weights;  // of each level's rows, which is the diagonal
  // For each level, as compressed sparse rows, the weighted sum of other columns over its rows.
  std::vector<Index> starts{0};
  std::vector<std::int32_t> columns;  // increasing within a level, and outside the range
  ExtendedVector sums;

  // No rows.
  static LevelSums empty(LevelRange range);
  // Of the category that fills `range`, with exact products. Throws as CompactPanel does.
  static LevelSums of_rows(const Rows& data, const Rows* weights, LevelRange range,
                           const Execution& execution);

  DoubleDouble sum(Index level, Index column) const;
  // The sums of the rows of both, which have one range.
  LevelSums plus(const LevelSums& other) const;

  // Builds the sums in order: each level's entries, and then its end. Zeros are left out.
  void append(Index column, DoubleDouble sum);
  void end_level(DoubleDouble weight);
};

}  // namespace pacbayes
