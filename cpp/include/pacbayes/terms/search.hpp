#pragma once

#include "pacbayes/terms/bases.hpp"

// Looks in a fit's residuals for the terms that it lacks. Gains are in nats.
namespace pacbayes::terms {

// For each row, the slope and the curvature of its log likelihood in the score. For a Gaussian
// they are weight * residual / noise deviation and the weight. A search takes from `slopes` what
// its finds explain.
struct Residuals {
  std::span<double> slopes;
  Values curvatures;
};

// One basis for a column. A cell at place p has 1 - (p - floor p) of function floor p, and the
// rest of the next.
struct Resolution {
  std::vector<double> places;
  Index functions = 0;
};

// A column cut into cells, and the bases among which to choose.
struct Axis {
  const std::uint8_t* cells =
      nullptr;  // of each row; those past the resolutions' places are skipped
  std::vector<Resolution> resolutions;
};

struct Pair {
  Index first = 0, second = 0;  // axes
  Index first_resolution = 0, second_resolution = 0;
  double gain = 0;
  std::vector<Index> cells;  // the products of two functions that have rows
};

struct PairSearch {
  Index most_pairs = 0;
  Index most_columns = 0;
  double least_gain = 0;
  double column_cost = 0;  // what a column must earn, for the time that it takes
};

// Picks among the candidates one at a time. A pair's gain is the log evidence that it would add,
// at the best of its resolutions and of a few prior variances, if its functions did not overlap.
std::vector<Pair> find_pairs(std::span<const Axis> axes,
                             std::span<const std::pair<Index, Index>> candidates,
                             const Residuals& residuals, const PairSearch& search,
                             const Execution& execution);

struct RuleSearch {
  Index taught_rows = 0;  // the first rows, from which trees grow; the others judge them
  Index most_rules = 0;
  Index most_conditions = 0;  // the columns in one rule
  Index leaves = 0;           // of a tree before it is pruned
  Index patience = 0;         // trees in succession that may gain nothing on the other rows
  double least_gain = 0;      // of a split
  double doubt = 0;           // the standard errors that the trees must gain on the other rows
  double row_curvature = 1;   // that of a typical row
};

// Boosts small trees for as long as they gain, and returns the smaller side of each split. The
// columns come in order of importance; the bins of those that are not `ordered` are levels.
std::vector<Rule> find_rules(const BinnedRows& binned, const std::vector<bool>& ordered,
                             const Residuals& residuals, const RuleSearch& search,
                             const Execution& execution);

// The sums of Residuals over some rows.
struct Totals {
  double slope = 0, curvature = 0;

  Totals& operator+=(const Totals& other) {
    slope += other.slope;
    curvature += other.curvature;
    return *this;
  }
  Totals operator-(const Totals& other) const {
    return {slope - other.slope, curvature - other.curvature};
  }
};

// Whether a gain beats another by more than rounding, so that the order of the rows breaks no tie.
inline bool exceeds(double gain, double other) {
  return gain - other > 1e-9 * (1 + (gain < 0 ? -gain : gain));
}

}  // namespace pacbayes::terms
