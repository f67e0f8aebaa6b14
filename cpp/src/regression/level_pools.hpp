#pragma once

#include <span>
#include <vector>

#include "pacbayes/algebra/arrowhead.hpp"

namespace pacbayes {

// Levels with the same weight and prior are shrunk alike at every ratio, and without row weights
// most levels have such peers. So each pool of them has its outer products summed once.
class LevelPools {
 public:
  LevelPools() = default;
  // For a width of 1. `scales` has an entry for each level.
  LevelPools(const Arrowhead& sums, std::span<const double> scales, const Execution& execution);

  // What subtract_levels would leave of a zero matrix. A pool's levels must have equal mixes.
  Matrix subtracted(const Arrowhead& sums, const std::vector<double>& mixes,
                    const Execution& execution) const;

 private:
  struct Pool {
    Index first_level;
    std::vector<double> triangle;  // minus the sum over the weight, with its rows end to end
  };

  std::vector<Pool> pools_;
  std::vector<Index> unpooled_;
};

}  // namespace pacbayes
