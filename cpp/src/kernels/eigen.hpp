#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// One sweep over the leading `size` rows of a symmetric matrix, held as its lower triangle. It
// subtracts p q' + q p', and sets w to the result times v.
struct SymmetricSweep {
  double* matrix;
  Index stride;
  Index size;
  const double* p;
  const double* q;
  const double* v;
  double* w;
};

// Takes rows (x, y) to (cosine x + sine y, cosine y - sine x).
struct Rotation {
  double cosine;
  double sine;
};

// A slab is `slab_width` columns of a matrix, with its rows end to end.
struct EigenKernels {
  Index slab_width;
  void (*sweep)(const SymmetricSweep& task);
  // Multiplies the leading `size` rows by I - v v'.
  void (*reflect)(const double* v, Index size, double* slab);
  // Rotates rows 0 and 1, then 1 and 2, and so on.
  void (*rotate)(const Rotation* rotations, Index count, double* slab);
};

PACBAYES_DECLARE_KERNELS(EigenKernels, eigen)

}  // namespace pacbayes::kernels
