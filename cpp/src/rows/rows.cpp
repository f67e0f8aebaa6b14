#include "pacbayes/rows/rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/compact_panel.hpp"
#include "rows/reading.hpp"

namespace pacbayes {
namespace {

ColumnGroup single_column(const std::vector<ColumnGroup>& groups, Index column) {
  for (ColumnGroup group : groups) {
    if (column < group.columns) {
      if (group.layout != Layout::dense) throw InputError("the column is not a dense one");
      group.data += column * group.column_stride;
      group.columns = 1;
      return group;
    }
    column -= group.columns;
  }
  throw InputError("the column is past the end of the rows");
}

}  // namespace

Rows::Rows(Index size, std::vector<ColumnGroup> groups) : size_(size), groups_(std::move(groups)) {
  constexpr Index most_columns = std::numeric_limits<std::int32_t>::max();
  for (const ColumnGroup& group : groups_) {
    require(group.columns >= 0 && group.columns <= most_columns - columns_, "the number of columns",
            "from 0 to 2^31 - 1",
            static_cast<double>(columns_) + static_cast<double>(group.columns));
    columns_ += group.columns;
    is_compact_ |= group.layout != Layout::dense;
  }
}

LevelRange Rows::largest_category() const {
  LevelRange largest;
  Index first = 0;
  for (const ColumnGroup& group : groups_) {
    if (group.is_category() && group.columns > largest.count) largest = {first, group.columns};
    first += group.columns;
  }
  return largest;
}

template <class Keep>
Rows Rows::groups_where(const Keep& keep) const {
  std::vector<ColumnGroup> kept;
  Index first = 0;
  for (const ColumnGroup& group : groups_) {
    if (keep(group, LevelRange{first, group.columns})) kept.push_back(group);
    first += group.columns;
  }
  Rows result(size_, std::move(kept));
  result.index_ = index_;
  return result;
}

Rows Rows::dense() const {
  return groups_where(
      [](const ColumnGroup& group, LevelRange) { return group.layout == Layout::dense; });
}

Rows Rows::group_at(Index column) const {
  return groups_where([&](const ColumnGroup&, LevelRange own) { return own.contains(column); });
}

Rows Rows::without(LevelRange range) const {
  return groups_where([&](const ColumnGroup&, LevelRange own) { return own != range; });
}

std::vector<Index> Rows::dense_columns() const {
  std::vector<Index> columns;
  Index first = 0;
  for (const ColumnGroup& group : groups_) {
    for (Index j = 0; j < group.columns && group.layout == Layout::dense; ++j) {
      columns.push_back(first + j);
    }
    first += group.columns;
  }
  return columns;
}

Rows Rows::row_major(const double* data, Index size, Index columns) {
  constexpr Index bytes = sizeof(double);
  return {size,
          {{reinterpret_cast<const std::byte*>(data), columns, columns * bytes, bytes, false}}};
}

double Rows::at(Index row, Index column) const {
  if (is_compact_) {
    Panel expanded(columns_, 1);
    expanded.load(*this, row, 1);
    return expanded.column(column)[0];
  }
  const ColumnGroup group = single_column(groups_, column);
  return read_value(group, (index_ ? index_[row] : row) * group.row_stride);
}

Rows Rows::slice(Index begin, Index end) const {
  if (begin < 0 || end < begin || end > size_) throw InputError("the slice is outside the rows");
  Rows result = *this;
  result.size_ = end - begin;
  if (index_ != nullptr) {
    result.index_ += begin;
  } else {
    for (ColumnGroup& group : result.groups_) {
      group.data += begin * group.row_stride;
      group.codes.data += begin * group.codes.stride;
    }
  }
  return result;
}

Rows Rows::select(std::span<const Index> index) const {
  if (index_ != nullptr) throw InputError("the rows are already a selection");
  if (std::ranges::any_of(index, [&](Index row) { return row < 0 || row >= size_; })) {
    throw InputError("the selection is outside the rows");
  }
  Rows result = *this;
  result.size_ = std::ssize(index);
  result.index_ = index.data();
  return result;
}

Rows Rows::column(Index column) const {
  Rows result(size_, {single_column(groups_, column)});
  result.index_ = index_;
  return result;
}

Rows Rows::beside(const Rows& other) const {
  if (other.size_ != size_ || other.index_ != index_) {
    throw InputError("columns that go side by side must have the same rows; got " +
                     std::to_string(size_) + " and " + std::to_string(other.size_));
  }
  Rows result = *this;
  result.groups_.insert(result.groups_.end(), other.groups_.begin(), other.groups_.end());
  result.columns_ += other.columns_;
  result.is_compact_ |= other.is_compact_;
  return result;
}

void Rows::require_finite(const char* array) const {
  CompactPanel panel(*this, 64);
  for (Index begin = 0; begin < size_; begin += panel.capacity()) {
    checkpoint();
    panel.load(begin, std::min(panel.capacity(), size_ - begin));
    for (Index i = 0; i < panel.size(); ++i) {
      const auto check = [&](Index column, double value) {
        if (std::isfinite(value)) return;
        throw LocatedError(std::isnan(value) ? "the value is NaN" : "the value is infinite", array,
                           index_ ? index_[begin + i] : begin + i, {column});
      };
      for (Index j = 0; j < std::ssize(panel.dense_columns()); ++j) {
        check(panel.dense_columns()[j], panel.dense().column(j)[i]);
      }
      panel.for_each_entry(i, check);
    }
  }
}

}  // namespace pacbayes
