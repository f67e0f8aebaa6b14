#include "pacbayes/rows/panel.hpp"

#include <algorithm>
#include <new>

#include "kernels/panel.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/base/execution.hpp"

namespace pacbayes {
namespace {

constexpr std::align_val_t alignment{64};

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
  const auto pack = kernels::panel().pack;
  const Index* index = rows.index() ? rows.index() + begin : nullptr;
  Index first = 0;
  for (ColumnGroup group : rows.groups()) {
    if (index == nullptr) group.data += begin * group.row_stride;
    pack({group, index, count, shift ? shift + first : nullptr, column(first), stride()});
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

}  // namespace pacbayes
