// Likelihoods other than the Gaussian, as the weighted least squares of a Newton step.
#pragma once

#include <span>

#include "pacbayes/base/execution.hpp"

namespace pacbayes {

enum class Family {
  poisson,
  negative_binomial,  // the variance is mean + excess * mean^2
  binomial,
  // One score for each class. The step leaves out the curvature between classes.
  multinomial,
};

// Each array of scores has `rows` values for one score after another. Those marked * may be empty.
struct FamilyRows {
  std::span<const double> y;          // counts, or classes from 0
  std::span<const double> weights;    // *
  std::span<const double> offsets;    // * added to the scores of counts
  std::span<const double> scores;     // * empty on the first pass, which starts from y
  std::span<const double> previous;   // * the scores of the pass before
  std::span<const double> variances;  // * of the scores, under the posterior
};

struct FamilyState {
  Family family;
  Index scores = 1;
  double excess = 0;
  double mean_count = 1;  // sets the least excess that is told from none
  double leverage = 0;    // of a typical row, which stands in for variances that are not given
  double reach = 1e6;     // the farthest that a row's target may lie from its score
};

// Sums over the rows, which add across batches but for `largest_move`.
struct FamilyTotals {
  double weight = 0;
  double count = 0;  // the sum of y
  double loss = 0;   // minus the log likelihood
  double deviance = 0;
  double mistakes = 0;       // rows whose class is not the likeliest
  double squared_error = 0;  // of the scores, as a fit to the working targets
  double moved = 0;          // the squared change of the scores, in the loss's curvature
  // Derivatives of minus the log evidence in the excess, and about the expected second one.
  double excess_slope = 0;
  double excess_curvature = 0;
  double excess_information = 0;
  double largest_move = 0;

  FamilyTotals& operator+=(const FamilyTotals& other);
  // The excess after a Newton step.
  double next_excess(double excess) const;
};

// Writes each row's working target and weight, and, if there are variances, the second target of
// BlockOptions::newton_step. Throws LocatedError for a y that the family cannot have.
FamilyTotals working_rows(const FamilyState& state, const FamilyRows& rows, double* targets,
                          double* weights, double* tilts, const Execution& execution = {});

}  // namespace pacbayes
