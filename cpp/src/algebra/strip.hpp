#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/strips.hpp"
#include "pacbayes/base/execution.hpp"

namespace pacbayes {

using kernels::strip_width;

// The operand of kernels::strips(): a few columns of a matrix, or a few rows on their side.
class Strip {
 public:
  // Makes it `rows` rows of zeros.
  void clear(Index rows) { rows_.assign(rows, {}); }
  double* row(Index k) { return reinterpret_cast<double*>(rows_.data() + k); }

  // Row k becomes column `column` + k of the rows from `first`, as far as the matrix goes.
  void load_transposed(const Matrix& matrix, Index first, Index column, Index columns) {
    clear(columns);
    const Index count = std::min(strip_width, matrix.rows() - first);
    for_tiles(count, 0, columns,
              [&](Index i, Index k) { row(k)[i] = matrix(first + i, column + k); });
  }

  // Calls visit(i, k) for i < count and k in [begin, end), a cache line of k at a time.
  template <class Visit>
  static void for_tiles(Index count, Index begin, Index end, const Visit& visit) {
    for (; begin < end; begin += 8) {
      for (Index i = 0; i < count; ++i) {
        for (Index k = begin; k < std::min(begin + 8, end); ++k) visit(i, k);
      }
    }
  }

 private:
  struct alignas(64) Row {
    double values[strip_width];
  };
  std::vector<Row> rows_;
};

// Threads cost more than they save on fewer than a few million multiplications.
inline Execution worth_threads(const Execution& execution, Index multiplications) {
  return multiplications < 4'000'000 ? Execution{1} : execution;
}

// Calls visit(first, count, strip, other strip) on each run of strip_width in [0, size).
template <class Visit>
void for_each_strip(Index size, const Execution& execution, const Visit& visit) {
  const Index tasks = ceil_divide(size, strip_width);
  std::vector<std::pair<Strip, Strip>> scratch(execution.workers(tasks));
  parallel_for(execution, tasks, [&](Index task, int worker) {
    checkpoint();
    const Index first = task * strip_width;
    visit(first, std::min(strip_width, size - first), scratch[worker].first,
          scratch[worker].second);
  });
}

}  // namespace pacbayes
