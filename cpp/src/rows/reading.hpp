// Single values of a group, at any alignment.
#pragma once

#include <cstring>

#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

template <class Number>
Number read(const std::byte* address) {
  Number value = 0;
  std::memcpy(&value, address, sizeof value);
  return value;
}

inline double read_value(const ColumnGroup& group, Index offset) {
  return group.single_precision ? read<float>(group.data + offset)
                                : read<double>(group.data + offset);
}

}  // namespace pacbayes
