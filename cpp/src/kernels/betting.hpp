#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

inline constexpr Index bet_count = 16;

struct BettingKernels {
  // Multiplies the products of each row's segment (0 if `segments` is null) by 1 - bet * loss,
  // with negative losses as 0. Each segment has `bet_count` products, and the first bet is the
  // largest. Stops after a row that brings one near underflow, and returns that row, or `size`.
  Index (*multiply)(const double* bets, const double* losses, const Index* segments, Index size,
                    double* products);
};

PACBAYES_DECLARE_KERNELS(BettingKernels, betting)

}  // namespace pacbayes::kernels
