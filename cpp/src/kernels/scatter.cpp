#include "kernels/scatter.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

// Clang lowers an alignment only if the attribute is on the alias, and not on the type.
using Pair [[gnu::aligned(8), gnu::may_alias]] = double __attribute__((vector_size(16)));
using Quad [[gnu::aligned(8), gnu::may_alias]] = double __attribute__((vector_size(32)));
static_assert(alignof(Pair) == alignof(double) && alignof(Quad) == alignof(double));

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

void cells(const std::int32_t* rows, Index first_row, Index stride, const std::int32_t* columns,
           Index first_column, Index count, std::int32_t* out) {
  const auto row = static_cast<std::int32_t>(first_row), step = static_cast<std::int32_t>(stride),
             column = static_cast<std::int32_t>(first_column);
  for (Index i = 0; i < count; ++i) {
    out[i] = (rows[i] - row) * step + (columns ? columns[i] - column : 0);
  }
}

// Calls update(i, cells[i]) for each i < count. Several cells are read before any is written, so
// that no load waits behind a store whose address is still unknown.
template <int together = 8, class Update>
PACBAYES_INLINE void for_each_cell(const std::int32_t* cells, Index count, const Update& update) {
  Index i = 0;
  for (; i + together <= count; i += together) {
    Index read[together];
    PACBAYES_UNROLL
    for (int k = 0; k < together; ++k) {
      read[k] = cells[i + k];
      __asm__ volatile("" : "+r"(read[k]) : : "memory");  // or the compiler undoes it
    }
    PACBAYES_UNROLL
    for (int k = 0; k < together; ++k) update(i + k, read[k]);
  }
  for (; i < count; ++i) update(i, cells[i]);
}

// Takes `height` factors of each row, from `first` on. It tries each listed width in turn, so that
// the usual ones get a loop of their own.
template <int height, int fixed, int... others>
void add_of_width(const ScatterTask& task, Index first) {
  if constexpr (fixed > 0) {
    if (task.width != fixed) return add_of_width<height, others...>(task, first);
  }
  const Index width = fixed > 0 ? fixed : task.width, step = task.height, stride = task.stride;
  const double *factors = task.factors + first, *vector = task.vectors;
  double* table = task.table + first * stride;
  for_each_cell(task.cells, task.count, [&](Index, Index cell) {
    PACBAYES_UNROLL
    for (int j = 0; j < height; ++j) {
      add_scaled<fixed>(factors[j], vector, width, table + cell + j * stride);
    }
    factors += step;
    vector += width;
  });
}

void add(const ScatterTask& task) {
  Index first = 0;
  for (; first + 2 <= task.height; first += 2) add_of_width<2, 1, 2, 4, 0>(task, first);
  if (first < task.height) add_of_width<1, 1, 2, 4, 8, 12, 0>(task, first);
}

void add_compensated(const ScatterTask& shared) {
  const ScatterTask task = shared;
  for_each_cell(task.cells, task.count, [&](Index i, Index cell) {
    if (i + 32 < task.count) __builtin_prefetch(task.table + 2 * Index{task.cells[i + 32]});
    double* own = task.table + 2 * cell;
    const double old = own[0], value = task.factors[i] * task.vectors[i];
    const double sum = old + value, part = sum - old;
    own[0] = sum;
    own[1] += (old - (sum - part)) + (value - part);
  });
}

void tally(const ScatterTask& task, std::uint8_t* tallies) {
  for_each_cell(task.cells, task.count, [table = task.table, tallies](Index, Index cell) {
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

void add_runs(const SparseRun* runs, Index count, const std::int32_t* columns, const double* values,
              double* sums, Index size) {
  constexpr Index line = 8, lead = 8;
  // A few short runs would not touch most of those lines.
  const Index share = count * 8 * line < size ? 0 : size / (count * line) + 1;
  const double* upcoming = sums + size;
  for (Index r = 0; r < count; ++r) {
    for (Index k = 0; k < share; ++k, upcoming += line) __builtin_prefetch(upcoming, 0, 2);
    const SparseRun run = runs[r], soon = runs[r + lead < count ? r + lead : r];
    __builtin_prefetch(columns + soon.first);
    __builtin_prefetch(values + soon.first);
    __builtin_prefetch(values + soon.last);
    const double* own = values + run.first;
    for_each_cell<4>(columns + run.first, run.last + 1 - run.first,
                     [&](Index k, Index column) { sums[column] += run.factor * own[k]; });
  }
}

PACBAYES_INLINE void add_extended(double hi, double lo, double& total_hi, double& total_lo) {
  const double sum = total_hi + hi, part = sum - total_hi;
  const double rest = (total_hi - (sum - part)) + (hi - part) + total_lo + lo;
  total_hi = sum + rest;
  total_lo = rest - (total_hi - sum);
}

template <bool with_lo>
void drain_parts(double* __restrict hi, double* __restrict lo, Index size,
                 double* __restrict total_hi, double* __restrict total_lo) {
  for (Index k = 0; k < size; ++k) {
    add_extended(hi[k], with_lo ? lo[k] : -0.0, total_hi[k], total_lo[k]);
    hi[k] = 0;
    if constexpr (with_lo) lo[k] = 0;
  }
}

void drain_compensated(double* __restrict cells, Index size, double* __restrict total_hi,
                       double* __restrict total_lo) {
  for (Index k = 0; k < size; ++k) {
    add_extended(cells[2 * k], cells[2 * k + 1], total_hi[k], total_lo[k]);
    cells[2 * k] = cells[2 * k + 1] = 0;
  }
}

void drain(double* hi, double* lo, Index size, double* total_hi, double* total_lo) {
  // Many sums stay zero, such as those of levels that never meet.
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
    transpose,     cells,           add,      add_compensated, tally,
    drain_tallies, add_sparse_rows, add_runs, drain,           drain_compensated};

}  // namespace pacbayes::kernels
