#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "pacbayes/base/matrix.hpp"
#include "pacbayes/machine/column_group.hpp"

namespace pacbayes {

// The columns that are the levels of one category.
struct LevelRange {
  Index first = 0;
  Index count = 0;

  bool contains(Index column) const { return column >= first && column < first + count; }
  // A column's place among those outside the range, and the column at such a place.
  Index place_of(Index column) const { return column < first ? column : column - count; }
  Index column_at(Index place) const { return place < first ? place : place + count; }
  bool operator==(const LevelRange&) const = default;
};

// A category's code for a level that the fitted rows lacked. Like -1, it sets no column.
constexpr Index unseen_level = -2;

// A read-only view of a table: one array, or the separate columns of a data frame. It owns no data.
// A band or sparse group is compact, and stands for the columns that it would expand to.
class Rows {
 public:
  Rows() = default;
  Rows(Index size, std::vector<ColumnGroup> groups);
  static Rows row_major(const double* data, Index size, Index columns);

  Index size() const { return size_; }
  Index columns() const { return columns_; }
  const std::vector<ColumnGroup>& groups() const { return groups_; }
  // Null, or the position in the groups of each row.
  const Index* index() const { return index_; }

  bool is_compact() const { return is_compact_; }
  // The first of the categories with the most levels, if there is any.
  LevelRange largest_category() const;
  // Each category's columns, with the rows whose code there is `unseen_level`, if there are any.
  std::vector<std::pair<LevelRange, std::vector<Index>>> unseen_levels() const;
  // The dense groups alone, and the columns that they are.
  Rows dense() const;
  std::vector<Index> dense_columns() const;
  // The group that holds a column, and all groups but the category that fills a range.
  Rows group_at(Index column) const;
  Rows without(LevelRange range) const;

  // One value, slowly. Loops use Panel.
  double at(Index row, Index column) const;
  // Rows [begin, end).
  Rows slice(Index begin, Index end) const;
  // The listed rows of a view that is not itself a selection. `index` must outlive the result.
  Rows select(std::span<const Index> index) const;
  // One dense column.
  Rows column(Index column) const;
  // These columns and then those of `other`, which has the same rows and selection.
  Rows beside(const Rows& other) const;

  // Throws LocatedError at the first NaN, infinity or bad code. It is slow: call it once a result
  // has come out non-finite. `array` is the argument's name, such as "X".
  void require_finite(const char* array) const;

 private:
  template <class Keep>
  Rows groups_where(const Keep& keep) const;

  Index size_ = 0;
  Index columns_ = 0;
  std::vector<ColumnGroup> groups_;
  const Index* index_ = nullptr;
  bool is_compact_ = false;
};

}  // namespace pacbayes
