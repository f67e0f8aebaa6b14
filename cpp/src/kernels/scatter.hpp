#pragma once

#include <cstdint>

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// For each of `count` rows i, each j < height and each k < width,
// table[cells[i] + j * stride + k] += factors[i * height + j] * vectors[i * width + k].
struct ScatterTask {
  const std::int32_t* cells;
  Index count;
  const double* factors;
  Index height;
  const double* vectors;
  Index width;
  double* table;
  Index stride;
};

// The entries from `first` to `last`, inclusive, times a factor.
struct SparseRun {
  std::int32_t first, last;
  double factor;
};

struct SparseBlock {
  const Index* starts;
  const std::int32_t* columns;
  const double* values;
  Index count;
};

// Sums of products that land where a row's codes send them. `weights` is null or has one entry a
// row.
struct ScatterKernels {
  // Writes a panel's rows, each times its weight, `stride` apart. That is a multiple of 4.
  void (*transpose)(const double* panel, Index panel_stride, Index columns, Index padded_size,
                    const double* weights, double* rows, Index stride);
  // (rows[i] - first_row) * stride, plus columns[i] - first_column unless `columns` is null.
  void (*cells)(const std::int32_t* rows, Index first_row, Index stride,
                const std::int32_t* columns, Index first_column, Index count, std::int32_t* cells);
  void (*add)(const ScatterTask& task);
  // The same for a height and width of 1, where a cell is a sum and then what that rounded off.
  void (*add_compensated)(const ScatterTask& task);
  // Adds 1 to each cell's tally, and carries into the table when that wraps round.
  void (*tally)(const ScatterTask& task, std::uint8_t* tallies);
  // Adds the tallies to the table, and leaves zeros.
  void (*drain_tallies)(std::uint8_t* tallies, Index size, double* table);
  // Adds each value times its row of `rows` to the row places[column] of the table.
  void (*add_sparse_rows)(const SparseBlock& sparse, const double* rows, Index stride,
                          const std::int32_t* places, double* table);
  // Adds factor * values[k] to sums[columns[k]], for each entry k of each run. Meanwhile it fetches
  // the `size` sums after the first `size`, which the next call will need.
  void (*add_runs)(const SparseRun* runs, Index count, const std::int32_t* columns,
                   const double* values, double* sums, Index size);
  // Adds (hi, lo) to a double-double total, and leaves zeros. `lo` may be null.
  void (*drain)(double* hi, double* lo, Index size, double* total_hi, double* total_lo);
  // The same for the cells of add_compensated.
  void (*drain_compensated)(double* cells, Index size, double* total_hi, double* total_lo);
};

PACBAYES_DECLARE_KERNELS(ScatterKernels, scatter)

}  // namespace pacbayes::kernels
