#pragma once

// The passes over rows that regression certificates make. No bit of a result depends on the number
// of threads. All throw InputError for a wrong shape and LocatedError for a bad value.

#include <optional>
#include <span>
#include <vector>

#include "pacbayes/linear_models.hpp"
#include "pacbayes/splitting.hpp"
#include "pacbayes/statistics.hpp"

namespace pacbayes {

// Throws LocatedError at the first target that is outside the range or not finite.
void require_targets_within(const Rows& y, Interval range);

// The statistics of each part.
std::vector<Statistics> statistics_by_part(const Rows& x, const Rows& y, const Split& split,
                                           const Execution& execution = {});

// Sums over rows. The tallies of several batches add up, member by member.
struct Tally {
  std::vector<double> rows;  // in each part
  // Of losses scaled to [0, 1]: one sum, or one for each tolerance.
  std::vector<double> losses;
  std::vector<double> log_products;  // of 1 - bet * loss, for each bet
  // The gradient of the losses' sum, for each random function of a Gaussian predictor: by the
  // multiple of it that is added to the mean, and by the logarithm of its scale.
  std::vector<double> by_shift;
  std::vector<double> by_log_spread;

  void add(const Tally& other);
};

// Scores each part with the function of the same number, by squared error over the squared width
// of the clip, which must hold the targets. Bets are in (0, 0.999].
Tally tally_squared_errors(const LinearModels& models, const Rows& x, const Rows& y,
                           const Split& split, std::span<const double> bets,
                           const Execution& execution = {});

// The same, counting the errors that exceed each of some increasing tolerances.
Tally tally_misses(const LinearModels& models, const Rows& x, const Rows& y, const Split& split,
                   std::span<const double> tolerances, const Execution& execution = {});

// The expected loss of a Gaussian predictor on all parts, and its gradient: of the tolerance loss
// before clipping if there is a tolerance, and otherwise of the scaled squared error.
Tally tally_gaussian(const LinearModels& models, const Rows& x, const Rows& y, const Split& split,
                     std::optional<double> tolerance, std::span<const double> bets,
                     const Execution& execution = {});

// The least share of `targets` that a constant prediction misses by more than `tolerance`.
double constant_miss_rate(std::vector<double> targets, double tolerance);

}  // namespace pacbayes
