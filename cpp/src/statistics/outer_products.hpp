#pragma once

#include <span>
#include <vector>

#include "kernels/outer.hpp"
#include "pacbayes/rows/panel.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// Sums, in doubles, the products of (column - shift) for every pair of columns, with a last column
// of ones. It holds one worker's buffers.
class OuterProducts {
 public:
  static constexpr Index block_rows = 128;

  OuterProducts(const Rows& data, std::span<const double> shifts);

  // Has the next `add` fetch rows [begin, end) meanwhile, where their memory is dense.
  void expect(const Rows& rows, Index begin, Index end);

  // Adds 1 to `block_rows` rows, each times its entry of `row_scale` unless that is null.
  void add(Index begin, Index count, const double* row_scale);

  // Writes the sums as a lower triangle, and starts again from zero.
  void collect(double* triangle);

 private:
  const Rows& data_;
  const kernels::OuterKernels& kernels_;
  std::vector<kernels::SourceColumn> columns_;
  std::vector<double> shifts_;
  Panel strips_;  // for its aligned memory, as is the next
  Panel tiles_;
  std::vector<kernels::Stretch> upcoming_;
  Index upcoming_lines_ = 0;
};

}  // namespace pacbayes
