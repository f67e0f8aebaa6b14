#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// Columns of a Panel.
struct Block {
  const double* values;
  Index stride;
  Index columns;
  Index padded_size;
};

struct WeightSums {
  double hi;
  double lo;
  double least;
  Index positive;
};

// Triangles are lower ones, with their rows end to end.
struct GramKernels {
  // Adds the exact products of every pair of columns to a triangle, each times its row's weight
  // unless `weights` is null.
  // `scratch` has room for two blocks if there are weights, and `norms` for one number a column.
  void (*add_exact_products)(const Block& block, const double* weights, double* scratch,
                             double* norms, double* triangle_hi, double* triangle_lo);

  // Sums a column of weights, and writes their square roots unless `roots` is null.
  WeightSums (*sum_weights)(const double* weights, Index padded_size, double* roots);

  // Widens each column's [least, greatest] to hold the rows whose weight is positive.
  void (*widen_ranges)(const Block& block, const double* weights, double* least, double* greatest);
};

PACBAYES_DECLARE_KERNELS(GramKernels, gram)

}  // namespace pacbayes::kernels
