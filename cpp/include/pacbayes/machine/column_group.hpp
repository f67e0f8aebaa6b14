#pragma once

#include <cstddef>

#include "pacbayes/machine/index.hpp"

namespace pacbayes {

// Evenly spaced columns of one type. Strides are in bytes, of any sign and alignment.
struct ColumnGroup {
  const std::byte* data;
  Index columns;
  Index row_stride;
  Index column_stride;
  bool single_precision;
};

}  // namespace pacbayes
