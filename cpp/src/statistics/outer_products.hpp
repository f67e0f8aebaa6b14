#pragma once

#include <span>
#include <vector>

#include "kernels/outer.hpp"
#include "pacbayes/rows/panel.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// Sums, in doubles, each (column - shift) and the products of every pair of them. It holds one
// worker's buffers.
class OuterProducts {
 public:
  OuterProducts(const Rows& data, std::span<const double> shifts);

  // Rows enough for an `add` to outweigh its fixed cost, and few enough to fetch into the cache.
  static Index block_rows(Index columns);

  // Has the next `add` fetch rows [begin, end) meanwhile, where their memory is dense.
  void expect(const Rows& rows, Index begin, Index end, Index row_major_lag = 0);

  // Adds `count` > 0 rows, each with the square of its entry of `row_scale` as its weight unless
  // that is null. `row_scale` is finite up to a multiple of Panel::row_multiple.
  void add(Index begin, Index count, const double* row_scale);

  // The same, for a pass that goes on to the rows that follow.
  void add_in_order(Index begin, Index count, const double* row_scale);

  // Writes the products as a lower triangle, and the plain sums as the start of one more row of it,
  // and starts again from zero.
  void collect(double* triangle);

 private:
  const Rows& data_;
  const kernels::OuterKernels& kernels_;
  std::vector<kernels::SourceColumn> columns_;
  std::vector<double> shifts_;
  Index strip_rows_;
  Panel strips_;  // for its aligned memory, as is the next
  Panel sums_;
  std::vector<kernels::Tile> tiles_;
  std::vector<kernels::Stretch> upcoming_;
  Index upcoming_bytes_ = 0;
};

}  // namespace pacbayes
