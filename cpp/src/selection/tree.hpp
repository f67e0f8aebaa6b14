#pragma once

#include <atomic>
#include <cstdint>

#include "selection/mixture.hpp"
#include "selection/space.hpp"

namespace pacbayes::selection {

// Some of a space's subsets under one setting: the groups whose bits are set in `fixed` are in or
// out as the bits of `choice` say, and the rest are free.
struct Branch {
  Index setting = 0;
  std::uint64_t fixed = 0;
  std::uint64_t choice = 0;
  bool extended = false;  // whether to work in double-double
};

// Sums over subsets, weighted by exp(score - top).
struct BranchSums {
  double top;
  Mixture mixture;
  Leaders leaders;
};

// Visits every subset of the branch. Subsets that score less than `bar` are not among the best
// `kept` of the whole space; branches raise it for each other.
BranchSums sum_branch(const Scorer& scorer, const SubsetSpace& space, const Branch& branch,
                      Index kept, std::atomic<double>& bar);

}  // namespace pacbayes::selection
