#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// What matrix.hpp and extended_vector.hpp offer.
struct VectorKernels {
  double (*dot)(const double* x, const double* y, Index size);
  void (*add_multiple)(double factor, const double* x, double* y, Index size);
  void (*add_extended)(const double* x_hi, const double* x_lo, double* y_hi, double* y_lo,
                       Index size);
  void (*add_multiple_extended)(double factor_hi, double factor_lo, const double* x_hi,
                                const double* x_lo, double* y_hi, double* y_lo, Index size);
  void (*dot_extended)(const double* x_hi, const double* x_lo, const double* y_hi,
                       const double* y_lo, Index size, double* out_hi, double* out_lo);
};

PACBAYES_DECLARE_KERNELS(VectorKernels, vectors)

}  // namespace pacbayes::kernels
