#pragma once

#include <span>
#include <vector>

#include "selection/mixture.hpp"

namespace pacbayes::selection {

// What every way of selecting works from.
struct Problem {
  const Statistics& statistics;
  const Regression& regression;
  const SelectionOptions& options;
  std::vector<Setting> settings;
  const Execution& execution;

  bool tuned() const { return is_tuned(options.prior, settings.front()); }
  Scorer scorer(Index setting) const {
    return {statistics, regression, options, settings[setting]};
  }
};

// Models that are the first few of some columns, under one setting. One factorisation serves all.
struct Chain {
  ColumnSet columns;
  std::vector<Index> sizes;  // increasing
  Index setting = 0;
};

struct Fit {
  ScoredModel model;  // without its prior and probability
  double score = 0;   // the log evidence, less any infinite part that all models share
  double digits = 0;
  ColumnSet dependent;
};

// A fit for each size of each chain, in order.
std::vector<Fit> fit_chains(const Problem& problem, std::span<const Chain> chains);

// The mixture of the same models' posteriors, with a weight for each. The weights sum to about 1.
Mixture mix_chains(const Problem& problem, std::span<const Chain> chains,
                   std::span<const double> weights);

}  // namespace pacbayes::selection
