#pragma once

// The row loops of certificates. No bit of a result depends on the number of threads. All throw
// InputError for a wrong shape and LocatedError for a bad value.

#include <span>
#include <vector>

#include "pacbayes/linear/model_predictions.hpp"
#include "pacbayes/rows/splitting.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {
namespace kernels {
struct LossTask;
}

// Throws LocatedError at the first target that is outside the range or not finite.
void require_targets_within(const Rows& y, Interval range);

// The statistics of each part.
std::vector<Statistics> statistics_by_part(const Rows& x, const Rows& y, const Split& split,
                                           const Execution& execution = {});

// A loss in [0, 1] whose mean over a Gaussian prediction has a closed form, with its two slopes.
class GaussianLoss {
 public:
  // Of the prediction clipped to `range`, over the range's squared width.
  static GaussianLoss squared_error(Interval range);
  // Whether the prediction, not clipped, misses by more than `tolerance`.
  static GaussianLoss miss(double tolerance);
  // Whether "the prediction is positive" differs from a label of 0 or 1.
  static GaussianLoss wrong_sign();

  // Fills in the task's value, by_mean and by_variance from its mean, variance and target.
  void evaluate(kernels::LossTask task) const;

 private:
  void (*kernel_)(const kernels::LossTask&) = nullptr;
  Interval range_;
  double tolerance_ = 0;
};

// Writes each row's loss, averaged over the model's draws.
void expected_losses(const LinearModel& model, const GaussianLoss& loss, const Rows& x,
                     const Rows& y, double* out, const Execution& execution = {});

// Below, `parts` has an entry for each row, which is negative if the bound does not count the row.

// The sum of the counted losses and then, for each bet in (0, 0.999], that of ln(1 - bet * loss).
// Throws InputError for a counted loss outside [0, 1].
std::vector<double> sum_losses(std::span<const double> losses, std::span<const Index> parts,
                               std::span<const double> bets);

// The least share of `targets` that a constant prediction misses by more than `tolerance`.
double constant_miss_rate(std::vector<double> targets, double tolerance);

}  // namespace pacbayes
