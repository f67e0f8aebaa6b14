#include "outer_products.hpp"

#include <algorithm>

#include "pacbayes/execution.hpp"
#include "pacbayes/extended_vector.hpp"

namespace pacbayes {
namespace {

static_assert(Panel::default_capacity <= kernels::Strips::most_rows);

constexpr Index block_rows = 128;

Index value_size(const ColumnGroup& group) {
  return group.single_precision ? sizeof(float) : sizeof(double);
}

// Lists the memory of rows [begin, begin + count), where it is dense, in runs of `run_bytes`.
void list_runs(const Rows& rows, Index begin, Index count, Index run_bytes,
               std::vector<const std::byte*>& runs) {
  if (rows.index() != nullptr || count <= 0) return;
  for (const ColumnGroup& group : rows.groups()) {
    const Index size = value_size(group);
    const bool by_column = group.row_stride == size;
    if (!by_column &&
        (group.column_stride != size || group.row_stride > 2 * size * group.columns)) {
      continue;
    }
    for (Index j = 0; j < (by_column ? group.columns : 1); ++j) {
      const std::byte* start = group.data + begin * group.row_stride + j * group.column_stride;
      for (Index at = 0; at < count * group.row_stride; at += run_bytes) runs.push_back(start + at);
    }
  }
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

void OuterProducts::add(Index begin, Index count, const double* row_scale, const Rows* weights) {
  const kernels::Source source{columns_.data(), data_.columns(), data_.index(), shifts_.data()};
  const kernels::Strips strips{strips_.column(0), strips_.stride(), data_.columns() + 1};
  constexpr Index run_bytes = block_rows * sizeof(double);
  for (Index done = 0; done < count; done += block_rows) {
    const Index size = std::min(block_rows, count - done);
    kernels_.pack(source, begin + done, size, row_scale ? row_scale + done : nullptr, strips);
    const Index next = begin + done + block_rows;
    runs_.clear();
    list_runs(data_, next, std::min(block_rows, data_.size() - next), run_bytes, runs_);
    if (weights != nullptr) {
      const Index later = next + Panel::default_capacity;
      list_runs(*weights, later, std::min(block_rows, data_.size() - later), run_bytes, runs_);
    }
    kernels_.add_products(strips, size, {runs_.data(), std::ssize(runs_)}, tiles_.column(0));
  }
}

void OuterProducts::collect(double* triangle) {
  kernels_.collect(data_.columns() + 1, tiles_.column(0), triangle);
}

}  // namespace pacbayes
