// Finite sets of predictors: their losses, and the weights that minimise a bound on their risk.
// docs/ensembles.md has the statements. Rows have one column a voter.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/bounds/bounds.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes::voters {

// The most voters whose pairs are scored.
constexpr Index max_paired_voters = 5000;

// Numeric targets within a stated range. A voter's error is its prediction, clipped to the range,
// less the target, in units of the range's width. Its loss is the square of that.
struct Targets {
  std::span<const double> values;
  bounds::Range range;
};

// What the bounds need to know of the voters' losses.
struct Scorecard {
  std::vector<double> risks;   // each voter's mean loss on its rows, or 1 if it has none
  std::vector<double> counts;  // of those rows
  // With `pairs`: the mean of max(error * other's error, 0) on the rows that two voters share, and
  // the least number of those. For losses of 0 or 1 this is the rate at which both err.
  Matrix tandem;
  double least_overlap = 0;
  bool zero_one = true;  // whether every counted loss is 0 or 1
};

// `values` are losses in [0, 1] or, with `targets`, predictions. `counted` is empty, or row-major
// like `values` and false where a voter has seen the row. Throws LocatedError at a bad value.
// No bit of the result depends on the number of threads.
Scorecard score_voters(const Rows& values, const std::optional<Targets>& targets,
                       std::span<const bool> counted, bool pairs, const Execution& execution = {});

// In what follows, priors and weights are probabilities, one a voter.

// Proportional to prior * exp(-beta * risk).
std::vector<double> soft_erm(std::span<const double> risks, std::span<const double> prior,
                             double beta);

// The weights that minimise Seeger's bound on weights . risks, from n rows.
std::vector<double> minimise_gibbs(const Scorecard& card, std::span<const double> prior, double n,
                                   double delta);

// Weights at a local minimum of the tandem bound, which is not convex. Needs the pairs' losses.
std::vector<double> minimise_tandem(const Scorecard& card, std::span<const double> prior,
                                    double delta);

double gibbs_risk(const Scorecard& card, std::span<const double> weights);
double tandem_risk(const Scorecard& card, std::span<const double> weights);

// Each row's heaviest class; of tied ones, the first. Votes are whole numbers below `classes`.
void plurality(const Rows& votes, std::span<const double> weights, Index classes,
               std::span<Index> winners);

// Each row's weighted mean of the predictions, clipped to `range`. Throws LocatedError at a NaN.
void clipped_average(const Rows& predictions, std::span<const double> weights, bounds::Range range,
                     std::span<double> averages);

}  // namespace pacbayes::voters
