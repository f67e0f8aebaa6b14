#pragma once

#include <cstddef>

#include "kernels/dispatch.hpp"
#include "pacbayes/matrix.hpp"

namespace pacbayes::kernels {

// A block of rows in strips as wide as a register. Within a strip, rows lie end to end.
struct Strips {
  static constexpr Index most_rows = 256;
  static constexpr Index row_multiple = 8;
  double* values;
  Index stride;   // between strips
  Index columns;  // without the padding of the last strip
};

struct SourceColumn {
  const std::byte* data;
  Index row_stride;
  Index adjacent;  // how many columns, from this one on, lie side by side in each row
  bool single_precision;
};

// Columns past `column_count` read as zeros. `shifts` covers whole strips.
struct Source {
  const SourceColumn* columns;
  Index column_count;
  const Index* index;  // null for all rows in order
  const double* shifts;
};

// Memory to fetch while the arithmetic runs. Each run has eight bytes for every row of the block.
struct Upcoming {
  const std::byte* const* runs;
  Index count;
};

struct OuterKernels {
  Index strip_width;

  // Fills the strips with (value - shift) * row_scale for `count` rows from `begin`, and pads them
  // with rows of zeros. `row_scale` may be null.
  void (*pack)(const Source& source, Index begin, Index count, const double* row_scale,
               const Strips& strips);

  // Adds each row's outer product with itself to `tiles`, which holds a square of sums for every
  // pair of strips, in an order of the kernel's own.
  void (*add_products)(const Strips& strips, Index count, Upcoming upcoming, double* tiles);

  // Moves the sums to a lower triangle with its rows end to end, and leaves zeros behind.
  void (*collect)(Index columns, double* tiles, double* triangle);
};

PACBAYES_DECLARE_KERNELS(OuterKernels, outer)

}  // namespace pacbayes::kernels
