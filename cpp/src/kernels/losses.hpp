#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/matrix.hpp"

namespace pacbayes::kernels {

// Arrays are padded to a multiple of 8 values, and kernels may write anything in the padding.
struct LossTask {
  const double* mean;      // of each row's prediction, before it is clipped to [low, high]
  const double* variance;  // null for a prediction that is not random
  const double* target;
  Index size;
  double low;
  double high;
  double tolerance;
  double* value;
  // For a random prediction, the derivatives of `value`: by the mean, and by half the variance.
  double* by_mean;
  double* by_variance;
};

struct LossKernels {
  // |clipped prediction - target|
  void (*absolute_errors)(const LossTask& task);
  // ((clipped prediction - target) / (high - low))^2
  void (*squared_errors)(const LossTask& task);
  // The mean of the same over a Gaussian prediction.
  void (*gaussian_squared_errors)(const LossTask& task);
  // The probability that a Gaussian prediction, not clipped, misses by more than the tolerance.
  void (*gaussian_misses)(const LossTask& task);
  // The mean of a clipped Gaussian prediction.
  void (*gaussian_means)(const LossTask& task);

  double (*sum)(const double* values, Index size);
  // The sum of ln(1 - bet * loss), for losses in [0, 1] and a bet of at most 0.999.
  double (*log_product)(const double* losses, Index size, double bet);
};

PACBAYES_DECLARE_KERNELS(LossKernels, losses)

}  // namespace pacbayes::kernels
