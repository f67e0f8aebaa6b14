#pragma once

#include <cstdint>

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/column_group.hpp"

namespace pacbayes::kernels {

struct KeyKernels {
  // Adds to the fingerprint of each of a dense group's first `count` rows its values' bits, folded,
  // each times its column's factor. Zeros add nothing.
  void (*mix)(const ColumnGroup& group, Index count, const std::uint64_t* factors,
              std::uint64_t* fingerprints);
};

PACBAYES_DECLARE_KERNELS(KeyKernels, keys)

}  // namespace pacbayes::kernels
