#pragma once

#include <span>
#include <vector>

#include "kernels/outer.hpp"
#include "pacbayes/panel.hpp"
#include "pacbayes/rows.hpp"

namespace pacbayes {

// Sums, in doubles, the products of (column - shift) for every pair of columns, with a last column
// of ones. It holds one worker's buffers.
class OuterProducts {
 public:
  OuterProducts(const Rows& data, std::span<const double> shifts);

  // Adds up to Panel::default_capacity rows, each times its entry of `row_scale` unless that is
  // null. It fetches the rows that follow, and their `weights`, meanwhile.
  void add(Index begin, Index count, const double* row_scale, const Rows* weights);

  // Writes the sums as a lower triangle, and starts again from zero.
  void collect(double* triangle);

 private:
  const Rows& data_;
  const kernels::OuterKernels& kernels_;
  std::vector<kernels::SourceColumn> columns_;
  std::vector<double> shifts_;
  Panel strips_;  // for its aligned memory, as is the next
  Panel tiles_;
  std::vector<const std::byte*> runs_;
};

}  // namespace pacbayes
