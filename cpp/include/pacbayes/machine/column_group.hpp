#pragma once

#include <cstddef>
#include <cstdint>

#include "pacbayes/machine/index.hpp"

namespace pacbayes {

// Evenly spaced integers of 1, 2, 4 or 8 bytes, the last always signed.
struct Integers {
  const std::byte* data = nullptr;
  Index stride = 0;
  int bytes = 0;
  bool is_signed = true;
};

enum class Layout {
  dense,
  // Each row's `width` values lie in the columns from its code on, unless the code is negative.
  // Without `data` it is a category: the one value is 1.
  band,
  // Compressed sparse rows: `codes` holds each row's start, and then the last row's end. Indices
  // may come in any order, and repeated ones add.
  sparse,
};

// Adjacent columns of one type. Strides are in bytes, of any sign and alignment.
struct ColumnGroup {
  const std::byte* data;
  Index columns;
  Index row_stride;
  Index column_stride;
  bool single_precision;
  Layout layout = Layout::dense;
  Integers codes = {};
  Index width = 0;
  Integers indices = {};
  Index entries = 0;  // the length of `indices` and of `data`

  static ColumnGroup category(const std::int32_t* codes, Index levels);
  static ColumnGroup band(const std::int32_t* codes, Index columns, const double* values,
                          Index width);
  static ColumnGroup sparse(const std::int64_t* starts, const std::int32_t* indices,
                            const double* values, Index entries, Index columns);

  bool is_category() const { return layout == Layout::band && data == nullptr; }
};

}  // namespace pacbayes
