#include "statistics/outer_products.hpp"

#include <algorithm>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/extended_vector.hpp"

namespace pacbayes {
namespace {

static_assert(OuterProducts::block_rows <= kernels::Strips::most_rows);

Index value_size(const ColumnGroup& group) {
  return group.single_precision ? sizeof(float) : sizeof(double);
}

}  // namespace

OuterProducts::OuterProducts(const Rows& data, std::span<const double> shifts)
    : data_(data),
      kernels_(kernels::outer()),
      shifts_(shifts.begin(), shifts.end()),
      strips_(ceil_divide(data.columns() + 1, kernels_.strip_width),
              block_rows * kernels_.strip_width),
      tiles_(1, triangle_size(strips_.columns()) * kernels_.strip_width * kernels_.strip_width) {
  for (const ColumnGroup& group : data.groups()) {
    const bool by_row = group.column_stride == value_size(group);
    for (Index j = 0; j < group.columns; ++j) {
      columns_.push_back({group.data + j * group.column_stride, group.row_stride,
                          by_row ? group.columns - j : 1, group.single_precision});
    }
  }
  shifts_.push_back(-1);  // The column after the last reads as zeros, and so becomes ones.
  shifts_.resize(strips_.columns() * kernels_.strip_width);
}

void OuterProducts::expect(const Rows& rows, Index begin, Index end) {
  end = std::min(end, rows.size());
  if (rows.index() != nullptr || begin >= end) return;
  for (const ColumnGroup& group : rows.groups()) {
    const Index size = value_size(group);
    const bool by_column = group.row_stride == size;
    const bool by_row = group.column_stride == size && group.row_stride > 0 &&
                        group.row_stride <= 2 * size * group.columns;
    if (!by_column && !by_row) continue;
    const Index lines = ceil_divide((end - begin) * group.row_stride, kernels::Stretch::line);
    for (Index j = 0; j < (by_column ? group.columns : 1); ++j) {
      upcoming_.push_back({group.data + begin * group.row_stride + j * group.column_stride, lines});
      upcoming_lines_ += lines;
    }
  }
}

void OuterProducts::add(Index begin, Index count, const double* row_scale) {
  kernels_.add_products(
      {columns_.data(), data_.columns(), data_.index(), shifts_.data()}, begin, count, row_scale,
      {strips_.column(0), strips_.stride(), data_.columns() + 1},
      {upcoming_.data(), std::ssize(upcoming_), upcoming_lines_}, tiles_.column(0));
  upcoming_.clear();
  upcoming_lines_ = 0;
}

void OuterProducts::collect(double* triangle) {
  kernels_.collect(data_.columns() + 1, tiles_.column(0), triangle);
}

}  // namespace pacbayes
