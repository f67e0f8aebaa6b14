#pragma once

#include <vector>

#include "selection/lists.hpp"
#include "selection/space.hpp"

namespace pacbayes::selection {

// What a pass over a space of subsets finds. Scores leave out the prior of the setting.
struct Survey {
  Mixture mixture;
  std::vector<Entry> leaders;        // the best first
  double log_total = impossible;     // of the scores of all subsets, or an estimate of it
  double log_computed = impossible;  // of those that were scored
  std::vector<double> inclusion_errors;
  bool normalised = true;
};

// Visits every subset under every setting. Needs at most 63 groups and nothing to tune.
Survey enumerate_subsets(const Problem& problem, const SubsetSpace& space, Index kept);

// Samples subsets by their posterior probability. Needs one setting, with nothing to tune.
Survey search_subsets(const Problem& problem, const SubsetSpace& space, Index kept);

}  // namespace pacbayes::selection
