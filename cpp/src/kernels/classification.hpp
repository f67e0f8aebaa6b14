#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// Every array is a panel's column: `size` is a multiple of Panel::row_multiple.
struct ClassificationKernels {
  // The weighted log loss of labels 0 and 1, with its first two derivatives in each score.
  double (*log_loss)(const double* scores, const double* labels, const double* weights, Index size,
                     double* slopes, double* curvatures);
  // The same, each averaged over a score that is N(mean, variance).
  double (*expected_log_loss)(const double* means, const double* variances, const double* labels,
                              const double* weights, Index size, double* slopes,
                              double* curvatures);
  // sums += column^2
  void (*add_squares)(const double* column, double* sums, Index size);
  // E sigmoid(-u) for u ~ N(mean, variance >= 0).
  void (*logistic_error)(const double* means, const double* variances, Index size, double* errors);
  // The sum of P(Z > scale * margin); `count` is any number.
  double (*margin_error)(const double* margins, Index count, double scale);
};

PACBAYES_DECLARE_KERNELS(ClassificationKernels, classification)

}  // namespace pacbayes::kernels
