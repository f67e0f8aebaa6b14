#pragma once

#include <cstdint>

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// For each of `count` rows i and each k < width,
// table[cells[i] + k] += factors[i * factor_stride] * vectors[i * vector_stride + k].
struct ScatterTask {
  const std::int32_t* cells;
  const double* factors;
  Index factor_stride;
  const double* vectors;
  Index vector_stride;
  Index width;
  Index count;
  double* table;
};

struct SparseBlock {
  const Index* starts;
  const std::int32_t* columns;
  const double* values;
  Index count;
};

// Sums of products that land where a row's codes send them. A triangle is a lower one, with its
// rows end to end, and `weights` is null or has one entry a row.
struct ScatterKernels {
  // Writes a panel's rows, each times its weight, `stride` apart. That is a multiple of 4.
  void (*transpose)(const double* panel, Index panel_stride, Index columns, Index padded_size,
                    const double* weights, double* rows, Index stride);
  // Where (rows[i] + down, columns[i]) lies in a triangle, and row rows[i] + down in a table.
  void (*triangle_cells)(const std::int32_t* rows, std::int32_t down, const std::int32_t* columns,
                         Index count, std::int32_t* cells);
  void (*table_cells)(const std::int32_t* rows, std::int32_t down, std::int32_t stride, Index count,
                      std::int32_t* cells);
  void (*add)(const ScatterTask& task);
  // The same for a width of 1, with what each sum rounds off added to `errors`.
  void (*add_compensated)(const ScatterTask& task, double* errors);
  // Adds 1 to each cell's tally, and carries into the table when that wraps round.
  void (*tally)(const ScatterTask& task, std::uint8_t* tallies);
  // Adds the tallies to the table, and leaves zeros.
  void (*drain_tallies)(std::uint8_t* tallies, Index size, double* table);
  // Adds each value times its row of `rows` to the row places[column] of the table.
  void (*add_sparse_rows)(const SparseBlock& sparse, const double* rows, Index stride,
                          const std::int32_t* places, double* table);
  void (*add_sparse_pairs)(const SparseBlock& sparse, const double* weights, double* triangle);
  // Adds (hi, lo) to a double-double total, and leaves zeros. `lo` may be null.
  void (*drain)(double* hi, double* lo, Index size, double* total_hi, double* total_lo);
};

PACBAYES_DECLARE_KERNELS(ScatterKernels, scatter)

}  // namespace pacbayes::kernels
