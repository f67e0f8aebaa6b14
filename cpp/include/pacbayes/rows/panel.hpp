#pragma once

#include <memory>

#include "pacbayes/base/matrix.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// A cache-sized block of rows in doubles, one column after another, so that kernels work on
// several rows at once whatever the source's layout. Columns are 64-byte aligned, and padded with
// zeros to a multiple of `row_multiple` rows.
class Panel {
 public:
  static constexpr Index row_multiple = 8;
  static constexpr Index default_capacity = 256;

  explicit Panel(Index columns, Index capacity = default_capacity);

  Index columns() const { return columns_; }
  Index capacity() const { return capacity_; }
  Index size() const { return size_; }
  Index padded_size() const { return (size_ + row_multiple - 1) / row_multiple * row_multiple; }
  // The distance between columns, in doubles.
  Index stride() const { return capacity_ + row_multiple; }
  double* column(Index j) { return values_.get() + j * stride(); }
  const double* column(Index j) const { return values_.get() + j * stride(); }

  // Fills the first rows.columns() columns with value - shift[column] for `count` <= capacity()
  // rows from `begin`. `shift` may be null. NaN and infinity pass through. It expands compact
  // groups, which CompactPanel does not.
  void load(const Rows& rows, Index begin, Index count, const double* shift = nullptr);

  // Column k of `out` becomes the sum over j of factors(k, j) * column j of this panel, for
  // factors.columns() <= columns() and factors.rows() <= out.columns(). `out` takes this size.
  void multiply(const Matrix& factors, Panel& out) const;

  // Squares every value.
  void square();

 private:
  struct Free {
    void operator()(double* values) const;
  };

  Index columns_;
  Index capacity_;
  Index size_ = 0;
  std::unique_ptr<double, Free> values_;
};

// Writes every value of the rows, one row after another.
void expand_rows(const Rows& rows, double* out);

}  // namespace pacbayes
