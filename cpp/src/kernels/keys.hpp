#pragma once

#include <cstdint>

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// The keys of splitting.hpp, times 2^53, for consecutive rows.
struct KeyTask {
  std::uint64_t first_state;  // what row_key scrambles for the first row
  std::uint64_t step;
  Index count;
  const std::uint64_t* edges;
  Index edge_count;
};

struct KeyKernels {
  // How many edges lie at or below each key. `out` is padded to a multiple of 8.
  void (*count_edges)(const KeyTask& task, Index* out);
  // Adds to each row's fingerprint its value's bits, folded, times `factor`. Zeros add nothing.
  void (*mix_column)(const double* values, Index padded_size, std::uint64_t factor,
                     std::uint64_t* fingerprints);
};

PACBAYES_DECLARE_KERNELS(KeyKernels, keys)

}  // namespace pacbayes::kernels
