#include "kernels/scatter.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

using Pair = double __attribute__((vector_size(16), aligned(8), may_alias));
using Quad = double __attribute__((vector_size(32), aligned(8), may_alias));

// out[k] += factor * values[k] for k < width, which is `fixed` unless that is 0.
template <int fixed>
PACBAYES_INLINE void add_scaled(double factor, const double* values, Index width, double* out) {
  if constexpr (fixed > 0) width = fixed;
  Index k = 0;
  for (; k + 4 <= width; k += 4) {
    *reinterpret_cast<Quad*>(out + k) += factor * *reinterpret_cast<const Quad*>(values + k);
  }
  if (k + 2 <= width) {
    *reinterpret_cast<Pair*>(out + k) += factor * *reinterpret_cast<const Pair*>(values + k);
    k += 2;
  }
  if (k < width) out[k] += factor * values[k];
}

void transpose(const double* panel, Index panel_stride, Index columns, Index padded_size,
               const double* weights, double* rows, Index stride) {
  for (Index i = 0; i < padded_size; i += 4) {
    const Quad scale = weights ? *reinterpret_cast<const Quad*>(weights + i) : Quad{1, 1, 1, 1};
    for (Index j = 0; j < columns; j += 4) {
      Quad in[4] = {};
      PACBAYES_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (j + k >= columns) break;
        in[k] = scale * *reinterpret_cast<const Quad*>(panel + (j + k) * panel_stride + i);
      }
      const Quad even_a = __builtin_shufflevector(in[0], in[1], 0, 4, 2, 6);
      const Quad even_b = __builtin_shufflevector(in[2], in[3], 0, 4, 2, 6);
      const Quad odd_a = __builtin_shufflevector(in[0], in[1], 1, 5, 3, 7);
      const Quad odd_b = __builtin_shufflevector(in[2], in[3], 1, 5, 3, 7);
      double* out = rows + i * stride + j;
      *reinterpret_cast<Quad*>(out) = __builtin_shufflevector(even_a, even_b, 0, 1, 4, 5);
      *reinterpret_cast<Quad*>(out + stride) = __builtin_shufflevector(odd_a, odd_b, 0, 1, 4, 5);
      *reinterpret_cast<Quad*>(out + 2 * stride) =
          __builtin_shufflevector(even_a, even_b, 2, 3, 6, 7);
      *reinterpret_cast<Quad*>(out + 3 * stride) =
          __builtin_shufflevector(odd_a, odd_b, 2, 3, 6, 7);
    }
  }
}

void triangle_cells(const std::int32_t* rows, std::int32_t down, const std::int32_t* columns,
                    Index count, std::int32_t* cells) {
  for (Index i = 0; i < count; ++i) {
    cells[i] = (((rows[i] + down) * (rows[i] + down + 1)) >> 1) + columns[i];
  }
}

void table_cells(const std::int32_t* rows, std::int32_t down, std::int32_t stride, Index count,
                 std::int32_t* cells) {
  for (Index i = 0; i < count; ++i) cells[i] = (rows[i] + down) * stride;
}

// Calls update(cell, factor, vector) for each row. Several cells are read before any is written,
// so that no load waits behind a store whose address is still unknown.
template <class Update>
PACBAYES_INLINE void for_each_cell(const ScatterTask task, const Update& update) {
  constexpr int together = 8;
  const double *factor = task.factors, *vector = task.vectors;
  const auto next = [&](Index cell) {
    update(cell, *factor, vector);
    factor += task.factor_stride;
    vector += task.vector_stride;
  };
  Index i = 0;
  for (; i + together <= task.count; i += together) {
    Index cells[together];
    PACBAYES_UNROLL
    for (int k = 0; k < together; ++k) {
      cells[k] = task.cells[i + k];
      __asm__ volatile("" : "+r"(cells[k]) : : "memory");  // or the compiler undoes it
    }
    PACBAYES_UNROLL
    for (const Index cell : cells) next(cell);
  }
  for (; i < task.count; ++i) next(task.cells[i]);
}

// Tries each listed width in turn, so that the usual ones get a loop of their own.
template <int fixed, int... others>
void add_of_width(const ScatterTask& task) {
  if constexpr (fixed > 0) {
    if (task.width != fixed) return add_of_width<others...>(task);
  }
  for_each_cell(task, [table = task.table, width = task.width](Index cell, double factor,
                                                               const double* vector) {
    add_scaled<fixed>(factor, vector, width, table + cell);
  });
}

void add(const ScatterTask& task) { add_of_width<1, 2, 3, 4, 8, 12, 0>(task); }

void add_compensated(const ScatterTask& task, double* errors) {
  for_each_cell(task, [table = task.table, errors](Index cell, double factor, const double* other) {
    const double old = table[cell], value = factor * *other;
    const double sum = old + value, part = sum - old;
    table[cell] = sum;
    errors[cell] += (old - (sum - part)) + (value - part);
  });
}

void tally(const ScatterTask& task, std::uint8_t* tallies) {
  for_each_cell(task, [table = task.table, tallies](Index cell, double, const double*) {
    if (++tallies[cell] == 0) [[unlikely]]
      table[cell] += 256;
  });
}

void drain_tallies(std::uint8_t* __restrict tallies, Index size, double* __restrict table) {
  for (Index k = 0; k < size; ++k) {
    table[k] += tallies[k];
    tallies[k] = 0;
  }
}

void add_sparse_rows(const SparseBlock& shared, const double* rows, Index stride,
                     const std::int32_t* places, double* table) {
  const SparseBlock sparse = shared;
  for (Index i = 0; i < sparse.count; ++i) {
    for (Index k = sparse.starts[i], end = sparse.starts[i + 1]; k < end; ++k) {
      add_scaled<0>(sparse.values[k], rows + i * stride, stride,
                    table + places[sparse.columns[k]] * stride);
    }
  }
}

void add_sparse_pairs(const SparseBlock& shared, const double* weights, double* triangle) {
  const SparseBlock sparse = shared;
  for (Index i = 0; i < sparse.count; ++i) {
    const Index begin = sparse.starts[i], end = sparse.starts[i + 1];
    for (Index a = begin; a < end; ++a) {
      const double value = weights ? weights[i] * sparse.values[a] : sparse.values[a];
      double* row = triangle + Index{sparse.columns[a]} * (sparse.columns[a] + 1) / 2;
      for (Index b = begin; b <= a; ++b) row[sparse.columns[b]] += value * sparse.values[b];
    }
  }
}

template <bool with_lo>
void drain_parts(double* __restrict hi, double* __restrict lo, Index size,
                 double* __restrict total_hi, double* __restrict total_lo) {
  for (Index k = 0; k < size; ++k) {
    const double sum = total_hi[k] + hi[k], part = sum - total_hi[k];
    double rest = (total_hi[k] - (sum - part)) + (hi[k] - part) + total_lo[k];
    if constexpr (with_lo) rest += lo[k], lo[k] = 0;
    hi[k] = 0;
    total_hi[k] = sum + rest;
    total_lo[k] = rest - (total_hi[k] - sum);
  }
}

void drain(double* hi, double* lo, Index size, double* total_hi, double* total_lo) {
  // Much of a triangle stays zero, such as a category's own block but for its diagonal.
  constexpr Index stretch = 64;
  for (Index first = 0; first < size; first += stretch) {
    const Index count = size - first < stretch ? size - first : stretch;
    std::uint64_t bits = 0;
    for (Index k = first; k < first + count; ++k) bits |= __builtin_bit_cast(std::uint64_t, hi[k]);
    for (Index k = first; k < first + count && lo != nullptr; ++k) {
      bits |= __builtin_bit_cast(std::uint64_t, lo[k]);
    }
    if (bits == 0) continue;
    if (lo == nullptr) {
      drain_parts<false>(hi + first, nullptr, count, total_hi + first, total_lo + first);
    } else {
      drain_parts<true>(hi + first, lo + first, count, total_hi + first, total_lo + first);
    }
  }
}

}  // namespace

PACBAYES_DEFINE_KERNELS(ScatterKernels, scatter){
    transpose,     triangle_cells,  table_cells,      add,  add_compensated, tally,
    drain_tallies, add_sparse_rows, add_sparse_pairs, drain};

}  // namespace pacbayes::kernels
