#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

inline constexpr Index bet_count = 16;
// A segment has a product for each bet, its number of rows and their total loss, and then padding.
inline constexpr Index segment_stride = bet_count + 8;

struct BettingKernels {
  // Counts each row in its segment (0 if `segments` is null), and multiplies the products there by
  // 1 - bet * loss. The first bet is the largest. Returns `size`, or stops before a row, and
  // returns it, whose segment is not below `known`, whose loss is not in [0, 1], or whose first
  // product is near underflow.
  Index (*add)(const double* bets, const double* losses, const Index* segments, Index size,
               Index known, double* sums);
};

PACBAYES_DECLARE_KERNELS(BettingKernels, betting)

}  // namespace pacbayes::kernels
