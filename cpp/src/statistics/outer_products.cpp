#include "statistics/outer_products.hpp"

#include <algorithm>
#include <bit>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/extended_vector.hpp"

namespace pacbayes {
namespace {

using kernels::Strips;
static_assert(Panel::row_multiple % Strips::row_multiple == 0);

Index value_size(const ColumnGroup& group) {
  return group.single_precision ? sizeof(float) : sizeof(double);
}

}  // namespace

OuterProducts::OuterProducts(const Rows& data, std::span<const double> shifts)
    : data_(data),
      kernels_(kernels::outer()),
      shifts_(shifts.begin(), shifts.end()),
      strip_rows_(data.columns() > Strips::narrow ? Strips::most_rows : Strips::narrow_rows),
      strips_(ceil_divide(data.columns(), kernels_.strip_width),
              strip_rows_ * kernels_.strip_width),
      sums_(1, (triangle_size(strips_.columns()) * kernels_.strip_width + strips_.columns()) *
                   kernels_.strip_width),
      tiles_(kernels_.list_tiles(data.columns(), nullptr)) {
  kernels_.list_tiles(data.columns(), tiles_.data());
  for (const ColumnGroup& group : data.groups()) {
    const bool by_row = group.column_stride == value_size(group);
    for (Index j = 0; j < group.columns; ++j) {
      columns_.push_back({group.data + j * group.column_stride, group.row_stride,
                          by_row ? group.columns - j : 1, group.single_precision});
    }
  }
  shifts_.resize(strips_.columns() * kernels_.strip_width);
}

Index OuterProducts::block_rows(Index columns) {
  return static_cast<Index>(
      std::bit_floor(std::clamp<std::size_t>(8192 / (columns + 1), 128, 1024)));
}

void OuterProducts::expect(const Rows& rows, Index begin, Index end, Index row_major_lag) {
  if (rows.index() != nullptr) return;
  for (const ColumnGroup& group : rows.groups()) {
    const Index size = value_size(group);
    const bool by_column = group.row_stride == size;
    const bool by_row = group.column_stride == size && group.row_stride > 0 &&
                        group.row_stride <= 2 * size * group.columns;
    const Index lag = by_column ? 0 : row_major_lag, first = begin - lag;
    const Index bytes = (std::min(end - lag, rows.size()) - first) * group.row_stride;
    if ((!by_column && !by_row) || bytes <= 0) continue;
    for (Index j = 0; j < (by_column ? group.columns : 1); ++j) {
      upcoming_.push_back({group.data + first * group.row_stride + j * group.column_stride, bytes});
      upcoming_bytes_ += bytes;
    }
  }
}

void OuterProducts::add(Index begin, Index count, const double* row_scale) {
  kernels_.add_products(
      {columns_.data(), data_.columns(), data_.index(), shifts_.data()}, begin, count, row_scale,
      {strips_.column(0), strips_.stride(), strip_rows_}, {tiles_.data(), std::ssize(tiles_)},
      {upcoming_.data(), std::ssize(upcoming_), upcoming_bytes_}, sums_.column(0));
  upcoming_.clear();
  upcoming_bytes_ = 0;
}

void OuterProducts::add_in_order(Index begin, Index count, const double* row_scale) {
  // Columns are fetched one after another, so a whole block ahead. Rows need less of the cache.
  const Index lead = strip_rows_ + 256 / data_.columns();
  expect(data_, begin + count, begin + 2 * count, std::max<Index>(0, count - lead));
  add(begin, count, row_scale);
}

void OuterProducts::collect(double* triangle) {
  kernels_.collect(data_.columns(), {tiles_.data(), std::ssize(tiles_)}, sums_.column(0), triangle);
}

}  // namespace pacbayes
