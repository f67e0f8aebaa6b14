#include "kernels/keys.hpp"

#include "kernels/reading.hpp"

namespace pacbayes::kernels {
namespace {

template <class Number>
PACBAYES_INLINE std::uint64_t folded(const std::byte* address) {
  const auto bits = __builtin_bit_cast(std::uint64_t, read_one<Number>(address) + 0.0);  // no -0
  // Round numbers differ in their high bits alone, which a product would shift out.
  return bits ^ (bits >> 32);
}

// The sums wrap round exactly, so the values are read in whichever order they lie.
template <class Number>
void mix_as(const ColumnGroup group, Index count, const std::uint64_t* __restrict factors,
            std::uint64_t* __restrict fingerprints) {
  constexpr Index size = sizeof(Number);
  if (group.column_stride == size && group.columns > 1) {
    for (Index i = 0; i < count; ++i) {
      const std::byte* row = group.data + i * group.row_stride;
      fetch_ahead(row, group.columns * size);
      std::uint64_t sum = 0;
      for (Index j = 0; j < group.columns; ++j) sum += folded<Number>(row + j * size) * factors[j];
      fingerprints[i] += sum;
    }
    return;
  }
  for (Index j = 0; j < group.columns; ++j) {
    const auto mix_column = [&, column = group.data + j * group.column_stride](Index stride) {
      for (Index i = 0; i < count; ++i) {
        fingerprints[i] += folded<Number>(column + i * stride) * factors[j];
      }
    };
    group.row_stride == size ? mix_column(size) : mix_column(group.row_stride);
  }
}

void mix(const ColumnGroup& group, Index count, const std::uint64_t* factors,
         std::uint64_t* fingerprints) {
  (group.single_precision ? mix_as<float> : mix_as<double>)(group, count, factors, fingerprints);
}

}  // namespace

PACBAYES_DEFINE_KERNELS(KeyKernels, keys){mix};

}  // namespace pacbayes::kernels
