#include "pacbayes/machine/column_group.hpp"

namespace pacbayes {
namespace {

template <class Integer>
Integers integers(const Integer* data) {
  return {reinterpret_cast<const std::byte*>(data), sizeof(Integer), sizeof(Integer), true};
}

}  // namespace

ColumnGroup ColumnGroup::category(const std::int32_t* codes, Index levels) {
  return band(codes, levels, nullptr, 1);
}

ColumnGroup ColumnGroup::band(const std::int32_t* codes, Index columns, const double* values,
                              Index width) {
  constexpr Index bytes = sizeof(double);
  const auto* data = reinterpret_cast<const std::byte*>(values);
  return {data,  columns,      data ? width * bytes : 0, bytes,
          false, Layout::band, integers(codes),          width};
}

ColumnGroup ColumnGroup::sparse(const std::int64_t* starts, const std::int32_t* indices,
                                const double* values, Index entries, Index columns) {
  const auto* data = reinterpret_cast<const std::byte*>(values);
  return {data,           columns,          0, sizeof(double),    false,
          Layout::sparse, integers(starts), 0, integers(indices), entries};
}

}  // namespace pacbayes
