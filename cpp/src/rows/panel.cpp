#include "pacbayes/rows/panel.hpp"

#include <algorithm>
#include <new>

#include "kernels/panel.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/compact_panel.hpp"

namespace pacbayes {
namespace {

constexpr std::align_val_t alignment{64};

void expand(const Rows& rows, Index begin, const double* shift, Panel& out) {
  CompactPanel block(rows, out.size());
  block.load(begin, out.size(), shift);
  for (Index j = 0; j < rows.columns(); ++j) {
    std::fill_n(out.column(j), out.size(), shift ? 0 - shift[j] : 0);
    std::fill(out.column(j) + out.size(), out.column(j) + out.padded_size(), 0.0);
  }
  for (Index j = 0; j < std::ssize(block.dense_columns()); ++j) {
    std::copy_n(block.dense().column(j), out.size(), out.column(block.dense_columns()[j]));
  }
  for (Index i = 0; i < out.size(); ++i) {
    block.for_each_entry(i, [&](Index column, double value) { out.column(column)[i] += value; });
  }
}

}  // namespace

void Panel::Free::operator()(double* values) const { ::operator delete(values, alignment); }

Panel::Panel(Index columns, Index capacity)
    : columns_(columns),
      capacity_(ceil_divide(capacity, row_multiple) * row_multiple),
      values_(
          static_cast<double*>(::operator new(sizeof(double) * columns * stride(), alignment))) {
  std::fill_n(values_.get(), columns * stride(), 0.0);
}

void Panel::load(const Rows& rows, Index begin, Index count, const double* shift) {
  if (rows.columns() > columns_ || count > capacity_ || begin + count > rows.size()) {
    throw InputError("the block does not fit the rows or the panel");
  }
  size_ = count;
  if (rows.is_compact()) return expand(rows, begin, shift, *this);
  const auto pack = kernels::panel().pack;
  const Index* index = rows.index() ? rows.index() + begin : nullptr;
  Index first = 0;
  for (const ColumnGroup& group : rows.groups()) {
    kernels::PackTask task{group,         index,   count, shift ? shift + first : nullptr,
                           column(first), stride()};
    if (index == nullptr) task.source.data += begin * group.row_stride;
    pack(task);
    first += group.columns;
  }
  for (Index j = 0; j < first && count < padded_size(); ++j) {
    std::fill(column(j) + count, column(j) + padded_size(), 0.0);
  }
}

void Panel::multiply(const Matrix& factors, Panel& out) const {
  if (factors.columns() > columns_ || factors.rows() > out.columns_ || size_ > out.capacity_) {
    throw InputError("the factors do not fit the panels");
  }
  out.size_ = size_;
  kernels::panel().multiply({factors.data(), factors.rows(), factors.columns(), column(0), stride(),
                             out.column(0), out.stride(), padded_size()});
}

void Panel::square() {
  for (Index j = 0; j < columns_; ++j) kernels::panel().square(column(j), padded_size());
}

void expand_rows(const Rows& rows, double* out) {
  CompactPanel block(rows);
  for (Index begin = 0; begin < rows.size(); begin += block.capacity()) {
    checkpoint();
    block.load(begin, std::min(block.capacity(), rows.size() - begin));
    for (Index i = 0; i < block.size(); ++i, out += rows.columns()) {
      std::fill_n(out, rows.columns(), 0.0);
      for (Index j = 0; j < std::ssize(block.dense_columns()); ++j) {
        out[block.dense_columns()[j]] = block.dense().column(j)[i];
      }
      block.for_each_entry(i, [&](Index column, double value) { out[column] = value; });
    }
  }
}

}  // namespace pacbayes
