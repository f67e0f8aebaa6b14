#pragma once

// Readers of one strip of a block of the user's rows. Each has read(first, k), which gives row
// first + k, and is called for every k of a step in turn.

#include "kernels/outer.hpp"
#include "kernels/reading.hpp"
#include "kernels/shuffles.hpp"

namespace pacbayes::kernels {
namespace {

constexpr Index step_rows = lanes > 4 ? lanes : 4;
static_assert(Strips::row_multiple % step_rows == 0);

struct StripTask {
  const SourceColumn* columns;
  Index column_count;
  const Index* index;
  const double* shifts;
  Index begin;
  Index count;
  double* out;
};

// Finds a column's rows, which are `picked` by an index or else in order.
template <bool picked>
struct Addresses {
  const std::byte* data;
  Index row_stride;
  const Index* index;

  PACBAYES_INLINE Addresses(const StripTask& task, const SourceColumn& column)
      : data(column.data + (picked ? 0 : task.begin * column.row_stride)),
        row_stride(column.row_stride),
        index(picked ? task.index + task.begin : nullptr) {}

  // Rows in order must be asked for in order.
  PACBAYES_INLINE const std::byte* operator[](Index row) {
    if constexpr (picked) return data + index[row] * row_stride;
    const std::byte* address = data;
    data = in_register(data + row_stride);
    return address;
  }
};

// A whole strip of columns that lie side by side in each row.
template <class Number, bool picked>
struct Run {
  Addresses<picked> run;

  PACBAYES_INLINE explicit Run(const StripTask& task) : run(task, task.columns[0]) {}

  PACBAYES_INLINE Vector operator()(Index first, int k) {
    return read_vector<Number>(run[first + k]);
  }
};

#ifdef __AVX2__
// A shorter run and then one more column, as with a row-major X and its y. The masked load touches
// no memory past the run.
template <class Number, class Last, bool picked>
struct RunAndColumn {
  int length;
  Addresses<picked> run;
  Addresses<picked> last;

  PACBAYES_INLINE explicit RunAndColumn(const StripTask& task)
      : length(static_cast<int>(task.column_count - 1)),
        run(task, task.columns[0]),
        last(task, task.columns[length]) {}

  PACBAYES_INLINE Vector operator()(Index first, int k) {
    const std::byte* start = run[first + k];
    const Vector column = broadcast(read_one<Last>(last[first + k]));
    constexpr bool single = sizeof(Number) == sizeof(float);
#ifdef __AVX512F__
    const __mmask8 lane = 1U << length, before = lane - 1;
    const Vector values = single ? _mm512_maskz_cvtps_pd(0xff, _mm256_maskz_loadu_ps(before, start))
                                 : _mm512_maskz_loadu_pd(before, start);
    return _mm512_mask_mov_pd(values, lane, column);
#else
    const __m128i before = _mm_cmplt_epi32(_mm_setr_epi32(0, 1, 2, 3), _mm_set1_epi32(length));
    const Vector values =
        single ? _mm256_cvtps_pd(_mm_maskload_ps(reinterpret_cast<const float*>(start), before))
               : _mm256_maskload_pd(reinterpret_cast<const double*>(start),
                                    _mm256_cvtepi32_epi64(before));
    return Vector(Mask(values) | (Mask(column) & (Mask{0, 1, 2, 3} == Index{length})));
#endif
  }
};
#endif

template <class Number>
PACBAYES_INLINE bool are_dense(const StripTask& task) {
  bool dense = task.index == nullptr;
  for (Index j = 0; j < task.column_count; ++j) {
    dense &= task.columns[j].row_stride == sizeof(Number) &&
             task.columns[j].single_precision == (sizeof(Number) == sizeof(float));
  }
  return dense;
}

// Columns of one type whose rows lie end to end, as in a frame.
template <class Number>
struct DenseColumns {
  const std::byte* starts[lanes];
  Vector square[lanes] = {};

  PACBAYES_INLINE explicit DenseColumns(const StripTask& task) {
    alignas(64) static constexpr std::byte zeros[Strips::most_rows * sizeof(Number)] = {};
    PACBAYES_UNROLL
    for (int lane = 0; lane < lanes; ++lane) {
      starts[lane] =
          lane < task.column_count ? task.columns[lane].data + task.begin * sizeof(Number) : zeros;
    }
  }

  PACBAYES_INLINE Vector operator()(Index first, int k) {
    if (k % lanes == 0) {
      PACBAYES_UNROLL
      for (int j = 0; j < lanes; ++j)
        square[j] = read_vector<Number>(starts[j] + (first + k) * sizeof(Number));
      transpose(square);
    }
    return square[k % lanes];
  }
};

// Anything else, which is first copied to the strip. Only this reader can end within a step: it
// pads with the shifts, which count for nothing.
struct Copied {
  const double* strip;

  template <class Number, bool picked>
  static void copy(const StripTask& task, Index lane) {
    Addresses<picked> column(task, task.columns[lane]);
    const Index count = task.count;
    double* out = task.out + lane;
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i) out[i * lanes] = read_one<Number>(column[i]);
  }

  [[gnu::noinline]] explicit Copied(const StripTask& task) : strip(task.out) {
    constexpr decltype(&copy<double, false>) copiers[2][2] = {
        {copy<double, false>, copy<double, true>}, {copy<float, false>, copy<float, true>}};
    Index i = task.column_count < lanes ? 0 : task.count;
    for (; i < task.count || i % step_rows != 0; ++i)
      store(task.out + i * lanes, load(task.shifts));
    for (Index lane = 0; lane < task.column_count; ++lane) {
      copiers[task.columns[lane].single_precision][task.index != nullptr](task, lane);
    }
  }

  PACBAYES_INLINE Vector operator()(Index first, int k) const {
    return load(strip + (first + k) * lanes);
  }
};

// In place of the second reader, for a last strip that has no partner.
struct NoStrip {
  PACBAYES_INLINE explicit NoStrip(const StripTask& /*task*/) {}
};

template <class Number>
PACBAYES_INLINE bool starts_run(const StripTask& task, Index length) {
  return task.columns->adjacent >= length &&
         task.columns->single_precision == (sizeof(Number) == sizeof(float));
}

// Table<First, Second>::entries, where Second is `Usual` if the strip is `usual`.
template <template <class, class> class Table, class First, class Usual>
PACBAYES_INLINE const auto& table_for_second(const StripTask& second, bool usual) {
  if (second.column_count == 0) return Table<First, NoStrip>::entries;
  return usual ? Table<First, Usual>::entries : Table<First, Copied>::entries;
}

template <template <class, class> class Table, class Number, bool picked>
PACBAYES_INLINE const auto& table_for_readers_of(const StripTask& first, const StripTask& second) {
  using Whole = Run<Number, picked>;
  const bool alone = second.column_count == 0, is_whole = starts_run<Number>(first, lanes);
  const StripTask& last = alone ? first : second;
  const bool are_whole = is_whole && starts_run<Number>(last, lanes);
#ifdef __AVX2__
  // A strip of one column is a run of no length, and so of any type.
  if (!are_whole && (alone || is_whole) &&
      (last.column_count == 1 || starts_run<Number>(last, last.column_count - 1))) {
    const auto ending_in = [&]<class Last>(Last) -> const auto& {
      using Ending = RunAndColumn<Number, Last, picked>;
      return alone ? Table<Ending, NoStrip>::entries : Table<Whole, Ending>::entries;
    };
    if (!last.columns[last.column_count - 1].single_precision) return ending_in(0.0);
    if constexpr (sizeof(Number) == sizeof(float) && !picked) return ending_in(0.0F);
  }
#endif
  if (is_whole) return table_for_second<Table, Whole, Whole>(second, are_whole);
  if (!are_dense<Number>(first)) return table_for_second<Table, Copied, Copied>(second, true);
  using Dense = DenseColumns<Number>;
  return table_for_second<Table, Dense, Dense>(second, are_dense<Number>(second));
}

// Table<First, Second>::entries, for the quickest readers that can take a pair of strips.
template <template <class, class> class Table>
PACBAYES_INLINE const auto& table_for_readers(const StripTask& first, const StripTask& second) {
  if (first.count % step_rows != 0) return table_for_second<Table, Copied, Copied>(second, true);
  if (first.columns->single_precision) {
    return first.index ? table_for_readers_of<Table, float, true>(first, second)
                       : table_for_readers_of<Table, float, false>(first, second);
  }
  return first.index ? table_for_readers_of<Table, double, true>(first, second)
                     : table_for_readers_of<Table, double, false>(first, second);
}

// Calls use(read), where read(j, first) is `lanes` rows of column j, less its shift.
template <class Use>
PACBAYES_INLINE void with_column_reader(const StripTask& task, const Use& use) {
  if (are_dense<double>(task)) {
    return use([&](Index j, Index first) {
      return load(task.columns[j].data + (task.begin + first) * sizeof(double)) - task.shifts[j];
    });
  }
  use([&](Index j, Index first) {
    const SourceColumn& column = task.columns[j];
    Vector values;
    PACBAYES_UNROLL
    for (int k = 0; k < lanes; ++k) {
      const Index row = task.begin + first + k;
      const std::byte* at = column.data + (task.index ? task.index[row] : row) * column.row_stride;
      values[k] = column.single_precision ? read_one<float>(at) : read_one<double>(at);
    }
    return values - task.shifts[j];
  });
}

}  // namespace
}  // namespace pacbayes::kernels
