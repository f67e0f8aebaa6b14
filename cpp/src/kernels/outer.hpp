#pragma once

#include <cstddef>

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// A block of rows in strips as wide as a register. Within a strip, rows lie end to end.
struct Strips {
  // Up to `narrow` columns, short strips stay in or near the first-level cache. Wider blocks
  // cannot, and long strips serve them better.
  static constexpr Index narrow = 128;
  static constexpr Index narrow_rows = 64;
  static constexpr Index most_rows = 128;
  static constexpr Index row_multiple = 8;
  double* values;
  Index stride;  // between strips
  Index rows;    // that a strip holds
};

struct SourceColumn {
  const std::byte* data;
  Index row_stride;
  Index adjacent;  // how many columns, from this one on, lie side by side in each row
  bool single_precision;
};

// `shifts` covers whole strips.
struct Source {
  const SourceColumn* columns;
  Index column_count;
  const Index* index;  // null for all rows in order
  const double* shifts;
};

struct Stretch {
  const std::byte* start;
  Index bytes;
};

// Memory to fetch while the arithmetic runs.
struct Upcoming {
  const Stretch* stretches;
  Index count;
  Index bytes;  // in all
};

// The first `height` columns of strip `top`, against `width` strips from `left`.
struct Tile {
  int top;
  int left;
  int height;
  int width;
};

struct Tiles {
  const Tile* list;
  Index count;
};

struct OuterKernels {
  Index strip_width;

  // Counts the tiles of so many columns, and writes them to `list` unless that is null.
  Index (*list_tiles)(Index columns, Tile* list);

  // For `count` rows from `begin`, with z = (row - shifts) * row_scale, adds the outer product of z
  // with itself, and z * row_scale, to `sums`, which are in an order of the kernel's own.
  // `row_scale` may be null, and `strips` is scratch space.
  void (*add_products)(const Source& source, Index begin, Index count, const double* row_scale,
                       const Strips& strips, Tiles tiles, Upcoming upcoming, double* sums);

  // Moves the products to a lower triangle with its rows end to end, and the plain sums to the row
  // after it, and leaves zeros behind.
  void (*collect)(Index columns, Tiles tiles, double* sums, double* triangle);
};

PACBAYES_DECLARE_KERNELS(OuterKernels, outer)

}  // namespace pacbayes::kernels
