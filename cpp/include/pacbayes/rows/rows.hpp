#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "pacbayes/base/matrix.hpp"
#include "pacbayes/machine/column_group.hpp"

namespace pacbayes {

// A read-only view of a table: one array, or the separate columns of a data frame. It owns no data.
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

  // One value, slowly. Loops use Panel.
  double at(Index row, Index column) const;
  // Rows [begin, end).
  Rows slice(Index begin, Index end) const;
  // The listed rows of a view that is not itself a selection. `index` must outlive the result.
  Rows select(std::span<const Index> index) const;
  // One column.
  Rows column(Index column) const;
  // These columns and then those of `other`, which has the same rows and selection.
  Rows beside(const Rows& other) const;

  // Throws LocatedError at the first NaN or infinity, if any. It is slow: call it once a result
  // has come out non-finite. `array` is the argument's name, such as "X".
  void require_finite(const char* array) const;

 private:
  Index size_ = 0;
  Index columns_ = 0;
  std::vector<ColumnGroup> groups_;
  const Index* index_ = nullptr;
};

}  // namespace pacbayes
