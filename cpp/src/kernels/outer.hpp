#pragma once

#include <cstddef>

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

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

struct Stretch {
  static constexpr Index line = 64;
  const std::byte* start;
  Index lines;
};

// Memory to fetch while the arithmetic runs.
struct Upcoming {
  const Stretch* stretches;
  Index count;
  Index lines;  // in all
};

struct OuterKernels {
  Index strip_width;

  // For `count` rows from `begin`, adds the outer product of (row - shifts) * row_scale with itself
  // to `tiles`, which holds a square of sums for every pair of strips, in an order of the kernel's
  // own. `row_scale` may be null, and `strips` is scratch space.
  void (*add_products)(const Source& source, Index begin, Index count, const double* row_scale,
                       const Strips& strips, Upcoming upcoming, double* tiles);

  // Moves the sums to a lower triangle with its rows end to end, and leaves zeros behind.
  void (*collect)(Index columns, double* tiles, double* triangle);
};

PACBAYES_DECLARE_KERNELS(OuterKernels, outer)

}  // namespace pacbayes::kernels
