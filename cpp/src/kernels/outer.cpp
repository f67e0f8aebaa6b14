// The fast pass: a sum of the rows' outer products. Strips are packed in pairs, and a pair's own
// products are taken while its rows are still in registers. Tiles take the rest: each keeps the
// products of one strip's columns with a few earlier strips in registers. Every loop also fetches
// its share of the next block.

#include "kernels/outer.hpp"

#include "kernels/fetcher.hpp"
#include "kernels/strip_reader.hpp"

namespace pacbayes::kernels {
namespace {

// A low tile leaves registers for more strips.
constexpr int widest_tile(Index height) {
  if (lanes == 2) return registers == 32 ? 8 : 5;
  return height == 1 ? 6 : height == 2 ? 4 : 3;
}

// Wide blocks go in bands of strips that fit the second-level cache.
Index list_tiles(Index columns, Tile* list) {
  constexpr int band = 120 / lanes;
  const Index strips = (columns + lanes - 1) / lanes;
  Index count = 0;
  for (int start = 0; start < strips; start += band) {
    for (int top = start; top < strips; ++top) {
      const auto height = static_cast<int>(smaller(lanes, columns - top * lanes));
      const Index end = smaller(top - top % 2, start + band), widest = widest_tile(height);
      for (int left = start, width = 0; left < end; left += width, ++count) {
        // A tile one strip wide has too few sums to keep the multipliers busy.
        const Index rest = end - left;
        width = static_cast<int>(rest == widest + 1 ? rest / 2 : smaller(rest, widest));
        if (list) list[count] = {top, left, height, width};
      }
    }
  }
  return count;
}

// In a step, a loop that packs can fetch as much memory as it reads. A tile, which reads none,
// fetches at most a line in two rows.
constexpr int prefetches_of_a_strip = step_rows * sizeof(Vector) / 64;
constexpr int prefetches_of_a_tile = lanes > 2 ? step_rows / 2 : 1;

template <int a_step>
PACBAYES_INLINE void fetch_for_row(Fetch& fetch, int k) {
  const Index share = (k + 1) * Index{a_step} / step_rows - k * Index{a_step} / step_rows;
  PACBAYES_UNROLL
  for (Index n = 0; n < share; ++n) fetch.one();
}

PACBAYES_INLINE void add_to(double* out, Vector sum) { store(out, load(out) + sum); }

// `far` strips do not fit the first-level cache. A loop that might not run at all would have GCC
// keep the sums on the stack.
template <int height, int width, bool far>
void multiply_tile(const double* top, const double* left, Index stride, Index count, double* out,
                   Fetch fetch) {
  // Rows take turns between two sets of sums, where one has too few to hide their latency.
  constexpr int size = height * width, sets = size <= 6 ? 2 : 1;
  Vector sums[sets][size] = {};
  Index first = 0;
  do {
    PACBAYES_UNROLL
    for (int k = 0; k < step_rows; ++k, top += lanes, left += lanes) {
      fetch_for_row<prefetches_of_a_tile>(fetch, k);
      Vector held[width];
      PACBAYES_UNROLL
      for (int j = 0; j < width; ++j) {
        if (far && (lanes == 8 || k % 2 == 0)) __builtin_prefetch(left + j * stride + 64);
        held[j] = load(left + j * stride);
      }
      Vector* sum = sums[k % sets];
      PACBAYES_UNROLL
      for (int i = 0; i < height; ++i) {
        const Vector value = in_register(broadcast(top[i]));
        PACBAYES_UNROLL
        for (int j = 0; j < width; ++j, ++sum) add_product(*sum, value, held[j]);
      }
    }
  } while ((first += step_rows) < count);
  PACBAYES_UNROLL
  for (int k = 0; k < size; ++k) {
    add_to(out + k * lanes, sets > 1 ? sums[0][k] + sums[sets - 1][k] : sums[0][k]);
  }
}

// Rows that fit the strips.
struct Block {
  Source source;
  Strips strips;
  Index begin;
  Index count;
  const double* row_scale;

  PACBAYES_INLINE double* values(Index strip) const {
    return strips.values + strip * strips.stride;
  }

  PACBAYES_INLINE StripTask task(Index strip) const {
    const Index j = strip * lanes, width = smaller(lanes, source.column_count - j);
    return {source.columns + j, width, source.index, source.shifts + j, begin, count,
            values(strip)};
  }
};

// Shifts and scales row first + k, stores it in its strip, and sums it with its scale.
template <bool scaled, class Reader>
PACBAYES_INLINE Vector pack(Reader& read, const StripTask& task, const double* row_scale,
                            Index first, int k, Vector& total) {
  Vector row = read(first, k) - load(task.shifts);
  if constexpr (scaled) {
    const Vector scale = broadcast(row_scale[first + k]);
    row *= scale;
    add_product(total, row, scale);
  } else {
    total = in_register(total + row);
  }
  store(task.out + (first + k) * lanes, row);
  return row;
}

// A row of a strip, times its rotations by up to half a turn, holds each of its products. The same
// rotations of two strips' rows hold each product across them, and need few registers at a time.
constexpr int half_turn = lanes / 2, rotations = half_turn + 1;

// A strip has a vector of plain sums and then its own products. A pair has those across at its end.
constexpr Index sums_of_a_strip = 1 + rotations, sums_of_a_pair = 2 * sums_of_a_strip + lanes;

template <class First, class Second, bool scaled>
void multiply_pair(const Block& block, Index strip, double* out, Fetch fetch) {
  constexpr bool both = !__is_same(Second, NoStrip);
  constexpr int size = both ? sums_of_a_pair : sums_of_a_strip, sets = both ? 1 : 2;
  const StripTask one = block.task(strip), two = block.task(strip + both);
  First read_first(one);
  Second read_second(two);
  const double* row_scale = block.row_scale;
  Vector sums[sets][size] = {};
  Index first = 0;
  do {
    PACBAYES_UNROLL
    for (int k = 0; k < step_rows; ++k) {
      fetch_for_row<(1 + both) * prefetches_of_a_strip>(fetch, k);
      Vector *of_a = sums[k % sets], *of_b = of_a + both * sums_of_a_strip;
      Vector* across = of_b + sums_of_a_strip;
      const Vector a = pack<scaled>(read_first, one, row_scale, first, k, of_a[0]);
      Vector b = a;
      if constexpr (both) b = pack<scaled>(read_second, two, row_scale, first, k, of_b[0]);
      PACBAYES_UNROLL
      for (int by = half_turn; by >= 0; --by) {
        const Vector turned = rotated(a, by);
        add_product(of_a[1 + by], turned, a);
        if constexpr (both) add_product(across[by], turned, b);
      }
      PACBAYES_UNROLL
      for (int by = half_turn; by >= 0 && both; --by) {
        const Vector turned = rotated(b, by);
        add_product(of_b[1 + by], turned, b);
        if (by % half_turn != 0) add_product(across[lanes - by], turned, a);
      }
    }
  } while ((first += step_rows) < one.count);
  PACBAYES_UNROLL
  for (int k = 0; k < size; ++k) {
    add_to(out + k * lanes, sets > 1 ? sums[0][k] + sums[sets - 1][k] : sums[0][k]);
  }
}

// One feature and its target would leave most lanes idle, so here each lane takes its own rows.
// The processor follows two such plain streams without being asked.
template <class Read>
PACBAYES_INLINE void multiply_two_columns(const Read& read, Index count, double* out) {
  Vector sum_x{}, sum_y{}, xx{}, xy{}, yy{};
  for (Index row = 0; row < count; row += lanes) {
    const Vector x = read(0, row), y = read(1, row);
    sum_x += x;
    sum_y += y;
    xx = multiply_add(x, x, xx);
    xy = multiply_add(x, y, xy);
    yy = multiply_add(y, y, yy);
  }
  add_to(out, Vector{sum_of_lanes(sum_x), sum_of_lanes(sum_y)});
  add_to(out + lanes, Vector{sum_of_lanes(xx), sum_of_lanes(yy)});
  add_to(out + 2 * lanes, broadcast(sum_of_lanes(xy)));
}

using Multiplier = decltype(&multiply_tile<1, 1, false>);
using Packer = decltype(&multiply_pair<Copied, NoStrip, false>);

// By a tile's height and width.
template <bool far>
struct Multipliers {
  Multiplier of[lanes + 1][widest_tile(1) + 1] = {};

  constexpr Multipliers() { fill<lanes, widest_tile(lanes)>(); }

  template <int height, int width>
  constexpr void fill() {
    of[height][width] = multiply_tile<height, width, far>;
    if constexpr (width > 1) {
      fill<height, width - 1>();
    } else if constexpr (height > 1) {
      fill<height - 1, widest_tile(height - 1)>();
    }
  }
};

constexpr Multipliers<false> near_multipliers;
constexpr Multipliers<true> far_multipliers;

template <class First, class Second>
struct Packing {
  static constexpr Packer entries[2] = {multiply_pair<First, Second, false>,
                                        multiply_pair<First, Second, true>};
};

// The sums are the pairs' and then the tiles'.
void add_products(const Source& source, Index begin, Index count, const double* row_scale,
                  const Strips& strips, Tiles tiles, Upcoming upcoming, double* sums) {
  const Index columns = source.column_count, strip_count = (columns + lanes - 1) / lanes;
  if (columns == 2 && count % lanes == 0 && !row_scale) {
    const StripTask task{source.columns, 2, source.index, source.shifts, begin, count, nullptr};
    return with_column_reader(task,
                              [&](const auto& read) { multiply_two_columns(read, count, sums); });
  }
  const Index prefetches = strip_count * prefetches_of_a_strip + tiles.count * prefetches_of_a_tile;
  Fetcher fetcher(upcoming, prefetches * ((count + step_rows - 1) / step_rows));
  const bool wide = columns > Strips::narrow;
  const auto& multipliers = wide ? far_multipliers.of : near_multipliers.of;
  Packer packers[Strips::narrow / lanes / 2];  // Narrow blocks are many, and reuse the choice.
  Block block{source, strips, begin, 0, row_scale};
  for (Index done = 0; done < count; done += block.count) {
    // Rows past the last whole step go by themselves, since they need the slowest reader.
    const Index rest = count - done;
    block.count = rest < step_rows ? rest : smaller(strips.rows, rest - rest % step_rows);
    block.begin = begin + done;
    block.row_scale = row_scale ? row_scale + done : nullptr;
    const Index steps = (block.count + step_rows - 1) / step_rows;
    double* out = sums;
    for (Index strip = 0; strip < strip_count; strip += 2) {
      const bool both = strip + 1 < strip_count;
      Packer& packer = packers[wide ? 0 : strip / 2];
      if (wide || done == 0 || rest < step_rows) {
        const StripTask second = both ? block.task(strip + 1) : StripTask{};
        packer = table_for_readers<Packing>(block.task(strip), second)[row_scale != nullptr];
      }
      packer(block, strip, out, fetcher.share(steps * (1 + both) * prefetches_of_a_strip));
      out += (both ? sums_of_a_pair : sums_of_a_strip) * lanes;
    }
    for (const Tile* tile = tiles.list; tile != tiles.list + tiles.count; ++tile) {
      multipliers[tile->height][tile->width](block.values(tile->top), block.values(tile->left),
                                             strips.stride, steps * step_rows, out,
                                             fetcher.share(steps * prefetches_of_a_tile));
      out += lanes * tile->height * tile->width;
    }
  }
}

void collect(Index columns, Tiles tiles, double* sums, double* triangle) {
  const auto row = [&](Index i) { return triangle + i * (i + 1) / 2; };
  const auto take = [&] {
    const Vector sum = load(sums);
    store(sums, Vector{});
    sums += lanes;
    return sum;
  };
  // The products of two strips, which start at those columns and were rotated by so much.
  const auto take_rotated = [&](Index first, Index first_by, Index second, Index second_by) {
    const Vector products = take();
    for (Index lane = 0; lane < lanes; ++lane) {
      const Index i = first + (lane + first_by) % lanes, j = second + (lane + second_by) % lanes;
      if (i < columns && j < columns) (i < j ? row(j)[i] : row(i)[j]) = products[lane];
    }
  };
  for (Index j = 0; j < columns; j += lanes) {
    double* totals = row(columns) + j;
    columns - j < lanes ? store_first(totals, take(), columns - j) : store(totals, take());
    for (Index by = 0; by < rotations; ++by) take_rotated(j, by, j, 0);
    for (Index k = 0; k < lanes && j / lanes % 2 == 1; ++k) {
      k <= half_turn ? take_rotated(j - lanes, k, j, 0) : take_rotated(j - lanes, 0, j, lanes - k);
    }
  }
  for (const Tile* tile = tiles.list; tile != tiles.list + tiles.count; ++tile) {
    for (Index i = tile->top * lanes; i < tile->top * lanes + tile->height; ++i) {
      for (Index j = 0; j < tile->width; ++j) store(row(i) + (tile->left + j) * lanes, take());
    }
  }
}

}  // namespace

PACBAYES_DEFINE_KERNELS(OuterKernels, outer){lanes, list_tiles, add_products, collect};

}  // namespace pacbayes::kernels
