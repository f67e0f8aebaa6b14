#pragma once

#include <span>
#include <vector>

#include "pacbayes/selection/selection.hpp"

namespace pacbayes::selection {

// The groups of columns, in order of their first column. Throws InputError for a wrong count.
std::vector<ColumnSet> group_columns(std::span<const Index> labels, Index features);

// The subsets of some groups, with a prior. A subset's log prior is the sum of log_in over its
// groups and of log_out over the others, plus log_size of how many it has.
struct SubsetSpace {
  // It may reorder the groups. Subsets of more than `size_limit` groups are left out, and the prior
  // is renormalised.
  SubsetSpace(std::vector<ColumnSet> column_groups, const SelectionOptions& options,
              Index size_limit);

  Index size() const { return std::ssize(groups); }
  // These take the increasing positions of a subset's groups.
  double log_prior(std::span<const Index> subset) const;
  ColumnSet columns(std::span<const Index> subset) const;

  std::vector<ColumnSet> groups;
  std::vector<double> log_in;
  std::vector<double> log_out;
  std::vector<double> log_size;
  double log_count = 0;  // of the subsets whose prior is not zero
};

// The normalised log prior of each of some models, whose sizes are out of `largest_size`.
std::vector<double> listed_log_priors(std::span<const Index> sizes, Index largest_size,
                                      const SelectionOptions& options);

double log_sum(double a, double b);
double log_sum(std::span<const double> terms);

}  // namespace pacbayes::selection
