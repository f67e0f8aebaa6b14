#include "pacbayes/rows/rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/panel.hpp"

namespace pacbayes {
namespace {

template <class Number>
double read(const std::byte* address) {
  Number value = 0;
  std::memcpy(&value, address, sizeof value);
  return value;
}

ColumnGroup single_column(const std::vector<ColumnGroup>& groups, Index column) {
  for (ColumnGroup group : groups) {
    if (column < group.columns) {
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
  for (const ColumnGroup& group : groups_) columns_ += group.columns;
}

Rows Rows::row_major(const double* data, Index size, Index columns) {
  constexpr Index bytes = sizeof(double);
  return {size,
          {{reinterpret_cast<const std::byte*>(data), columns, columns * bytes, bytes, false}}};
}

double Rows::at(Index row, Index column) const {
  const ColumnGroup group = single_column(groups_, column);
  const std::byte* address = group.data + (index_ ? index_[row] : row) * group.row_stride;
  return group.single_precision ? read<float>(address) : read<double>(address);
}

Rows Rows::slice(Index begin, Index end) const {
  if (begin < 0 || end < begin || end > size_) throw InputError("the slice is outside the rows");
  Rows result = *this;
  result.size_ = end - begin;
  if (index_ != nullptr) {
    result.index_ += begin;
  } else {
    for (ColumnGroup& group : result.groups_) group.data += begin * group.row_stride;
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
  return result;
}

void Rows::require_finite(const char* array) const {
  Panel panel(columns_, 64);
  for (Index begin = 0; begin < size_; begin += panel.capacity()) {
    checkpoint();
    panel.load(*this, begin, std::min(panel.capacity(), size_ - begin));
    for (Index i = 0; i < panel.size(); ++i) {
      for (Index j = 0; j < columns_; ++j) {
        const double value = panel.column(j)[i];
        if (std::isfinite(value)) continue;
        throw LocatedError(std::isnan(value) ? "the value is NaN" : "the value is infinite", array,
                           index_ ? index_[begin + i] : begin + i, {j});
      }
    }
  }
}

}  // namespace pacbayes
