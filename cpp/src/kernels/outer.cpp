// The fast pass: a sum of the rows' outer products. A tile keeps the products of one strip's
// columns with a few other strips in registers, and fetches its share of the next block meanwhile.

#include "kernels/outer.hpp"

#include "kernels/shuffles.hpp"
#include "kernels/strip_reader.hpp"

namespace pacbayes::kernels {
namespace {

constexpr Index row_multiple = Strips::row_multiple;

PACBAYES_INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }

// These take their task by value, so that the stores cannot be taken to change it.
template <class Number, bool scaled>
void pack_lane(const StripTask task, Index lane, Index first_row) {
  const SourceColumn column = task.columns[lane];
  const double shift = task.shifts[lane];
#pragma GCC unroll 4
  for (Index i = first_row; i < task.count; ++i) {
    const double value =
        read_one<Number>(column.data + task.position(i) * column.row_stride) - shift;
    task.out[i * lanes + lane] = scaled ? value * task.row_scale[i] : value;
  }
}

template <bool scaled>
void pack_lane(const StripTask& task, Index lane, Index first_row) {
  if (task.columns[lane].single_precision) return pack_lane<float, scaled>(task, lane, first_row);
  pack_lane<double, scaled>(task, lane, first_row);
}

template <bool scaled>
PACBAYES_INLINE void store_row(const StripTask& task, Index row, Vector shifted) {
  store(task.out + row * lanes, scaled ? shifted * task.row_scale[row] : shifted);
}

template <class Number, bool scaled, int width = lanes>
void pack_by_rows(const StripTask task) {
  const SourceColumn first = task.columns[0];
  if constexpr (width > 1) {
    if (first.adjacent < width) return pack_by_rows<Number, scaled, width - 1>(task);
  }
  const Vector shifts = load(task.shifts);
#pragma GCC unroll 4
  for (Index i = 0; i < task.count; ++i) {
    const std::byte* row = first.data + task.position(i) * first.row_stride;
    store_row<scaled>(task, i, read_first<Number, width>(row) - shifts);
  }
  for (Index lane = width; lane < task.column_count; ++lane) pack_lane<scaled>(task, lane, 0);
}

template <class Number, bool scaled>
void pack_by_columns(const StripTask task) {
  alignas(64) static constexpr std::byte zeros[Strips::most_rows * sizeof(Number)] = {};
  constexpr Index size = sizeof(Number);
  const std::byte* starts[lanes];
  for (Index lane = 0; lane < lanes; ++lane) {
    const SourceColumn* column = lane < task.column_count ? task.columns + lane : nullptr;
    const bool dense = column && column->row_stride == size && task.index == nullptr &&
                       column->single_precision == (size == sizeof(float));
    starts[lane] = dense ? column->data + task.begin * size : zeros;
  }
  const Vector shifts = load(task.shifts);
  const Index whole = task.count / lanes * lanes;
  for (Index i = 0; i < whole; i += lanes) {
    Vector square[lanes];
    PACBAYES_UNROLL
    for (int k = 0; k < lanes; ++k) square[k] = read_vector<Number>(starts[k] + i * size);
    transpose(square);
    PACBAYES_UNROLL
    for (int k = 0; k < lanes; ++k) store_row<scaled>(task, i + k, square[k] - shifts);
  }
  for (Index i = whole; i < task.count; ++i) store_row<scaled>(task, i, Vector{} - shifts);
  for (Index lane = 0; lane < task.column_count; ++lane) {
    const Index done = starts[lane] == zeros ? 0 : whole;
    if (done < task.count) pack_lane<scaled>(task, lane, done);
  }
}

template <bool scaled, class Reader>
void pack_with(const StripTask task, const Reader read) {
#pragma GCC unroll 4
  for (Index i = 0; i < task.count; ++i) store_row<scaled>(task, i, read(task.position(i)));
}

template <bool scaled>
void pack_strip(const StripTask& task) {
  if (with_row_reader(task, [&](const auto& read) { pack_with<scaled>(task, read); })) return;
  const bool single = task.column_count > 0 && task.columns->single_precision;
  if (task.column_count > 0 && task.columns->adjacent > 1) {
    single ? pack_by_rows<float, scaled>(task) : pack_by_rows<double, scaled>(task);
  } else {
    single ? pack_by_columns<float, scaled>(task) : pack_by_columns<double, scaled>(task);
  }
}

// Fills the strips, and pads them with rows of zeros.
void pack(const Source& source, Index begin, Index count, const double* row_scale,
          const Strips& strips) {
  for (Index first = 0; first < strips.columns; first += lanes) {
    const StripTask task{source.columns + first,
                         smaller(lanes, source.column_count - first),
                         source.index,
                         source.shifts + first,
                         begin,
                         count,
                         row_scale,
                         strips.values + first / lanes * strips.stride};
    row_scale ? pack_strip<true>(task) : pack_strip<false>(task);
    for (Index i = count; i % row_multiple != 0; ++i) store(task.out + i * lanes, Vector{});
  }
}

constexpr int widest_tile = lanes > 2 ? 3 : registers == 32 ? 8 : 5;

// The first `height` columns of strip `top`, against `width` strips from `left`.
struct Tile {
  Index top;
  Index left;
  Index height;
  Index width;
};

// Wide blocks go in bands of strips that fit the second-level cache.
template <class Visit>
PACBAYES_INLINE void for_tiles(Index columns, const Visit& visit) {
  constexpr Index band = 120 / lanes;
  const Index strips = (columns + lanes - 1) / lanes;
  for (Index start = 0; start < strips; start += band) {
    for (Index top = start; top < strips; ++top) {
      const Index height = smaller(lanes, columns - top * lanes);
      const Index end = smaller(top + 1, start + band);
      for (Index left = start; left < end;) {
        // A tile one strip wide has too few sums to keep the multipliers busy.
        const Index rest = end - left;
        const Index width = rest == widest_tile + 1 ? rest / 2 : smaller(rest, widest_tile);
        visit(Tile{top, left, height, width});
        left += width;
      }
    }
  }
}

// Asks for the upcoming lines in order, a few at a time. Memory serves one stream faster than many.
class Fetcher {
 public:
  PACBAYES_INLINE explicit Fetcher(Upcoming upcoming) : rest_(upcoming) {}

  PACBAYES_INLINE void fetch(Index lines) {
    while (lines > left_) {
      lines -= left_;
      take(left_);
      if (rest_.count == 0) return;
      next_ = rest_.stretches->start;
      left_ = rest_.stretches->lines;
      rest_ = {rest_.stretches + 1, rest_.count - 1, 0};
    }
    take(lines);
  }

 private:
  PACBAYES_INLINE void take(Index lines) {
    for (Index k = 0; k < lines; ++k) __builtin_prefetch(next_ + k * Stretch::line, 0, 2);
    next_ += lines * Stretch::line;
    left_ -= lines;
  }

  Upcoming rest_;
  const std::byte* next_ = nullptr;
  Index left_ = 0;
};

struct TileTask {
  const double* top;
  const double* left;
  Index stride;
  Index count;
  Index lines;  // to fetch for every `row_multiple` rows
  double* out;
};

// `far` strips do not fit the first-level cache.
template <int height, int width, bool far>
[[gnu::noinline]] void multiply_tile(const TileTask& task, Fetcher& shared) {
  auto [top, left, stride, count, lines, out] = task;
  Fetcher fetcher = shared;
  Vector sums[height][width] = {};
  for (Index first = 0; first < count; first += row_multiple) {
    fetcher.fetch(lines);
#pragma GCC unroll 2
    for (Index k = 0; k < row_multiple; ++k, top += lanes, left += lanes) {
      Vector held[width];
      PACBAYES_UNROLL
      for (int j = 0; j < width; ++j) {
        if (far && (lanes == 8 || k % 2 == 0)) __builtin_prefetch(left + j * stride + 64);
        held[j] = load(left + j * stride);
        if (lanes > 2) held[j] = in_register(held[j]);
      }
      PACBAYES_UNROLL
      for (int i = 0; i < height; ++i) {
        const Vector value = width > 1 ? in_register(broadcast(top[i])) : broadcast(top[i]);
        PACBAYES_UNROLL
        for (int j = 0; j < width; ++j) sums[i][j] = multiply_add(value, held[j], sums[i][j]);
      }
    }
  }
  shared = fetcher;
  PACBAYES_UNROLL
  for (int i = 0; i < height; ++i) {
    PACBAYES_UNROLL
    for (int j = 0; j < width; ++j, out += lanes) store(out, load(out) + sums[i][j]);
  }
}

template <bool far, int height = lanes, int width = widest_tile>
PACBAYES_INLINE auto* multiplier_for(const Tile& tile) {
  if constexpr (height > 1) {
    if (tile.height < height) return multiplier_for<far, height - 1, width>(tile);
  }
  if constexpr (width > 1) {
    if (tile.width < width) return multiplier_for<far, height, width - 1>(tile);
  }
  return multiply_tile<height, width, far>;
}

void multiply(const Strips& strips, Index count, Upcoming upcoming, double* tiles) {
  const Index whole = strips.columns / lanes;
  const Index work = (whole + 1) * (lanes * whole + 2 * (strips.columns % lanes)) / 2;
  const Index steps = (count + row_multiple - 1) / row_multiple;
  const double rate = static_cast<double>(upcoming.lines) / static_cast<double>(work * steps);
  Fetcher fetcher(upcoming);
  Index done = 0, fetched = 0;
  for_tiles(strips.columns, [&](const Tile& tile) {
    double* out = tiles + done * lanes;
    done += tile.height * tile.width;
    const auto due = static_cast<Index>(static_cast<double>(done) * rate + 0.999);
    (strips.columns > 32 ? multiplier_for<true>(tile) : multiplier_for<false>(tile))(
        {strips.values + tile.top * strips.stride, strips.values + tile.left * strips.stride,
         strips.stride, count, due - fetched, out},
        fetcher);
    fetched = due;
  });
}

// Rows of one strip go from memory to the sums without being packed. A row times its rotations by
// up to half a turn holds every product, and the sums are those that a tile would give.
template <bool scaled, class Reader>
[[gnu::noinline]] void multiply_unpacked(const StripTask task, const Reader read,
                                         Upcoming upcoming) {
  constexpr int turns = lanes / 2;
  const Index steps = (task.count + row_multiple - 1) / row_multiple;
  const Index lines = (upcoming.lines + steps - 1) / steps;
  Fetcher fetcher(upcoming);
  Vector sums[turns + 1] = {};
  const auto add_row = [&](Index i) {
    const Vector row = scaled ? read(task.position(i)) * task.row_scale[i] : read(task.position(i));
    PACBAYES_UNROLL
    for (int k = 0; k <= turns; ++k) sums[k] = multiply_add(rotated(row, k), row, sums[k]);
  };
  Index i = 0;
  for (; i + row_multiple <= task.count; i += row_multiple) {
    fetcher.fetch(lines);
    PACBAYES_UNROLL
    for (int k = 0; k < row_multiple; ++k) add_row(i + k);
  }
  for (; i < task.count; ++i) add_row(i);

  double products[turns + 1][lanes];
  PACBAYES_UNROLL
  for (int k = 0; k <= turns; ++k) store(products[k], sums[k]);
  PACBAYES_UNROLL
  for (int a = 0; a < lanes; ++a) {
    if (a > task.column_count) break;
    PACBAYES_UNROLL
    for (int b = 0; b <= a; ++b) {
      task.out[a * lanes + b] += a - b <= turns ? products[a - b][b] : products[lanes - a + b][a];
    }
  }
}

void add_products(const Source& source, Index begin, Index count, const double* row_scale,
                  const Strips& strips, Upcoming upcoming, double* tiles) {
  const StripTask all{source.columns, source.column_count, source.index, source.shifts, begin,
                      count,          row_scale,           tiles};
  const auto unpacked = [&](const auto& read) {
    row_scale ? multiply_unpacked<true>(all, read, upcoming)
              : multiply_unpacked<false>(all, read, upcoming);
  };
  if (strips.columns <= lanes && with_row_reader(all, unpacked)) return;
  pack(source, begin, count, row_scale, strips);
  multiply(strips, count, upcoming, tiles);
}

void collect(Index columns, double* tiles, double* triangle) {
  for_tiles(columns, [&](const Tile& tile) {
    for (Index i = tile.top * lanes; i < tile.top * lanes + tile.height; ++i) {
      for (Index j = tile.left * lanes; j < (tile.left + tile.width) * lanes; j += lanes) {
        double* out = triangle + i * (i + 1) / 2 + j;
        i - j + 1 < lanes ? store_first(out, load(tiles), i - j + 1) : store(out, load(tiles));
        store(tiles, Vector{});
        tiles += lanes;
      }
    }
  });
}

}  // namespace

PACBAYES_DEFINE_KERNELS(OuterKernels, outer){lanes, add_products, collect};

}  // namespace pacbayes::kernels
