#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// A band has this many diagonals on each side of the main one.
constexpr Index half_band = 16;
// Entry (i, j) of a band is at j * band_stride + i, which leaves room for a bulge below the band
// and for a mirror image above the diagonal.
constexpr Index band_stride = 3 * half_band;

// Entry (i, k) is at values[i * row_step + k * column_step].
struct Strided {
  const double* values;
  Index row_step;
  Index column_step;
};

// out += left * right, where `right` is depth x columns, and half_band divides `columns`.
struct BlockProduct {
  Strided left;
  const double* right;
  Index right_stride;
  double* out;
  Index out_stride;
  Index rows;
  Index depth;
  Index columns;
  Index ahead = 0;  // how far past `out` the next product's lies, which is fetched meanwhile
};

struct BandKernels {
  void (*add_product)(const BlockProduct& task);
  // Clears a column below its first subdiagonal entry, and chases the bulge that this makes off the
  // end of a band of `size` rows. The same reflections go to `count` vectors, `stride` apart. Band
  // and vectors end in 2 * half_band rows of zeros, and the earlier columns are cleared already.
  void (*clear_column)(double* band, Index size, Index column, double* vectors, Index count,
                       Index stride);
};

PACBAYES_DECLARE_KERNELS(BandKernels, band)

}  // namespace pacbayes::kernels
