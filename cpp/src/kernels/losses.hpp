#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// Arrays are padded to a multiple of 8 values, and kernels may write anything in the padding.
struct LossTask {
  const double* mean;  // of each row's prediction, before it is clipped to [low, high]
  const double* variance;
  const double* target;
  Index size;
  double low;
  double high;
  double tolerance;
  double* value;
  // The derivatives of `value`: by the mean, and by half the variance.
  double* by_mean;
  double* by_variance;
};

// A block of rows along the axes of a prior: `count` columns of `padded_size` values.
struct Directions {
  const double* columns;
  Index stride;
  Index count;
  Index padded_size;
};

struct LossKernels {
  // The mean of ((clipped prediction - target) / (high - low))^2 over a Gaussian prediction.
  void (*gaussian_squared_errors)(const LossTask& task);
  // The probability that "the prediction is positive" differs from a target of 0 or 1.
  void (*gaussian_wrong_signs)(const LossTask& task);
  // The probability that a Gaussian prediction, not clipped, misses by more than the tolerance.
  void (*gaussian_misses)(const LossTask& task);
  // The mean of a clipped Gaussian prediction.
  void (*gaussian_means)(const LossTask& task);

  // Adds to each row's mean and variance those of its directions times independent Gaussians.
  void (*add_moments)(const Directions& rows, const double* shifts, const double* variances,
                      double* mean, double* variance);
  // The transpose: adds to each direction's slopes those of the rows, times its values and squares.
  void (*add_slopes)(const Directions& rows, const double* by_mean, const double* by_variance,
                     double* by_shift, double* by_square);

  // False for a NaN.
  bool (*all_within)(const double* values, Index size, double low, double high);
  double (*sum)(const double* values, Index size);
  // The sum of ln(1 - bet * loss), for losses in [0, 1] and a bet of at most 0.999.
  double (*log_product)(const double* losses, Index size, double bet);
};

PACBAYES_DECLARE_KERNELS(LossKernels, losses)

}  // namespace pacbayes::kernels
