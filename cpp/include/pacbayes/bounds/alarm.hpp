#pragma once

#include <array>
#include <span>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes::bounds {

// Bets, from every row onwards, that losses in [0, 1] exceed a level. While each loss has a mean of
// at most the level given those before it, this ever rings with probability at most delta.
struct Alarm {
  std::array<double, 12> wealth{};  // of each stake, summed over the starting rows
  Index seen = 0;

  // Takes losses until it rings, and returns whether it did; `seen` then counts up to that loss.
  bool watch(std::span<const double> losses, double level, double delta);
};

}  // namespace pacbayes::bounds
