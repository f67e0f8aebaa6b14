// The fast pass: a sum of the rows' outer products. A tile keeps the products of one strip's
// columns with a few other strips in registers. The multipliers bound it, so other work hides
// behind them: each tile fetches its share of the next block, and one tile of each strip packs the
// next.

#include "kernels/outer.hpp"

#include "kernels/fetcher.hpp"
#include "kernels/strip_reader.hpp"

namespace pacbayes::kernels {
namespace {

constexpr int widest_tile = lanes > 2 ? 3 : registers == 32 ? 8 : 5;
constexpr int packing_width = 2;  // which leaves registers for the packing

// The first `height` columns of strip `top`, against `width` strips from `left`.
struct Tile {
  Index top;
  Index left;
  Index height;
  Index width;
  bool packs;  // the strip after `top`
};

// The first strip's own products are in no tile. Wide blocks go in bands of strips that fit the
// second-level cache.
template <class Visit>
PACBAYES_INLINE void for_tiles(Index columns, const Visit& visit) {
  constexpr Index band = 120 / lanes;
  const Index strips = (columns + lanes - 1) / lanes;
  for (Index start = 0; start < strips; start += band) {
    for (Index top = start > 0 ? start : 1; top < strips; ++top) {
      const Index height = smaller(lanes, columns - top * lanes);
      const Index end = smaller(top + 1, start + band);
      for (Index left = start; left < end;) {
        const bool packs = left == 0 && top + 1 < strips && columns <= Strips::narrow;
        // A tile one strip wide has too few sums to keep the multipliers busy.
        const Index rest = end - left;
        const Index width = packs                     ? packing_width
                            : rest == widest_tile + 1 ? rest / 2
                                                      : smaller(rest, widest_tile);
        visit(Tile{top, left, height, width, packs});
        left += width;
      }
    }
  }
}

// What a block's tiles share, and the strip that is to be packed next.
struct Block {
  Index stride;
  Index padded_rows;
  const double* row_scale;
  StripTask next;
  double* next_totals;
};

// In a step, a loop that packs can fetch as much memory as it reads.
constexpr int prefetches_a_step(bool packs) {
  constexpr int lines = step_rows * sizeof(Vector) / 64;
  return packs ? lines : (lines + 1) / 2;
}

PACBAYES_INLINE void add_to(double* out, Vector sum) { store(out, load(out) + sum); }

// Shifts and scales a strip's rows, stores them, and sums them with their scales.
template <class Reader, bool scaled>
class Packer {
 public:
  static constexpr bool packs = true;

  PACBAYES_INLINE explicit Packer(const Block& block)
      : read_(block.next),
        row_scale_(block.row_scale),
        strip_(block.next.out),
        shifts_(load(block.next.shifts)) {}

  // Rows take turns among `sets` <= 2 totals.
  PACBAYES_INLINE Vector pack(Index first, int k, int sets) {
    Vector row = read_(first, k) - shifts_;
    Vector& total = totals_[k % sets];
    if constexpr (scaled) {
      const Vector scale = broadcast(row_scale_[first + k]);
      row *= scale;
      add_product(total, row, scale);
    } else {
      total = in_register(total + row);
    }
    store(strip_ + (first + k) * lanes, row);
    return row;
  }

  PACBAYES_INLINE void finish(const Block& block) const {
    add_to(block.next_totals, totals_[0] + totals_[1]);
  }

 private:
  Reader read_;
  const double* row_scale_;
  double* strip_;
  Vector shifts_;
  Vector totals_[2] = {};
};

struct NoPacker {
  static constexpr bool packs = false;
  PACBAYES_INLINE explicit NoPacker(const Block& /*block*/) {}
};

// `far` strips do not fit the first-level cache. A tile of no height only packs. A loop that might
// not run at all would have GCC keep the sums on the stack.
template <int height, int width, bool far, class Pack>
void multiply_tile(const double* top, const double* left, double* out, Fetch fetch,
                   const Block& block) {
  // Rows take turns between two sets of sums, where one has too few to hide their latency.
  constexpr int size = height * width, sets = size <= 6 ? 2 : 1;
  constexpr int fetch_period = step_rows / prefetches_a_step(Pack::packs);
  const Index stride = block.stride, count = block.padded_rows;
  Pack packer(block);
  Vector sums[sets][size > 0 ? size : 1] = {};
  Index first = 0;
  do {
    PACBAYES_UNROLL
    for (int k = 0; k < step_rows; ++k, top += lanes, left += lanes) {
      if (k % fetch_period == 0) fetch.one();
      if constexpr (Pack::packs) packer.pack(first, k, sets);
      Vector held[width];
      PACBAYES_UNROLL
      for (int j = 0; j < width && height > 0; ++j) {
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
  if constexpr (Pack::packs) packer.finish(block);
  PACBAYES_UNROLL
  for (int k = 0; k < size; ++k) {
    add_to(out + k * lanes, sets > 1 ? sums[0][k] + sums[sets - 1][k] : sums[0][k]);
  }
}

// The first strip has no tile before it, so it is multiplied as it is packed. A row times its
// rotations by up to half a turn holds every product.
constexpr int rotations = lanes / 2 + 1;

template <class Pack>
void multiply_first(const double* /*top*/, const double* /*left*/, double* out, Fetch fetch,
                    const Block& block) {
  Pack packer(block);
  Vector sums[2][rotations] = {};
  const Index count = block.padded_rows;
  Index first = 0;
  do {
    PACBAYES_UNROLL
    for (int k = 0; k < step_rows; ++k) {
      if (k % (step_rows / prefetches_a_step(true)) == 0) fetch.one();
      const Vector row = packer.pack(first, k, 2);
      PACBAYES_UNROLL
      for (int by = 0; by < rotations; ++by) {
        add_product(sums[k % 2][by], rotated(row, by), row);
      }
    }
  } while ((first += step_rows) < count);
  packer.finish(block);
  PACBAYES_UNROLL
  for (int by = 0; by < rotations; ++by) add_to(out + by * lanes, sums[0][by] + sums[1][by]);
}

// One feature and its target would leave most lanes idle, so here each lane takes its own rows.
// The processor follows two such plain streams without being asked.
template <class Read>
PACBAYES_INLINE void multiply_pair(const Read& read, Index count, double* totals, double* out) {
  Vector sum_x{}, sum_y{}, xx{}, xy{}, yy{};
  for (Index row = 0; row < count; row += lanes) {
    const Vector x = read(0, row), y = read(1, row);
    sum_x += x;
    sum_y += y;
    xx = multiply_add(x, x, xx);
    xy = multiply_add(x, y, xy);
    yy = multiply_add(y, y, yy);
  }
  add_to(totals, Vector{sum_of_lanes(sum_x), sum_of_lanes(sum_y)});
  add_to(out, Vector{sum_of_lanes(xx), sum_of_lanes(yy)});
  add_to(out + lanes, broadcast(sum_of_lanes(xy)));
}

using Multiplier = void (*)(const double*, const double*, double*, Fetch, const Block&);

template <bool far, int height = lanes, int width = widest_tile>
PACBAYES_INLINE Multiplier multiplier_for(const Tile& tile) {
  if constexpr (height > 1) {
    if (tile.height < height) return multiplier_for<far, height - 1, width>(tile);
  }
  if constexpr (width > 1) {
    if (tile.width < width) return multiplier_for<far, height, width - 1>(tile);
  }
  return multiply_tile<height, width, far, NoPacker>;
}

// The loops that can pack a strip.
enum Loop : unsigned char { with_rotations, alone, in_tile };

template <class Reader>
struct Packing {
  template <bool scaled>
  static constexpr Multiplier by_loop[3] = {
      multiply_first<Packer<Reader, scaled>>, multiply_tile<0, 1, false, Packer<Reader, scaled>>,
      multiply_tile<lanes, packing_width, false, Packer<Reader, scaled>>};
  static constexpr const Multiplier* entries[2] = {by_loop<false>, by_loop<true>};
};

// The sums are a vector of plain sums for each strip, the first strip's products, and the tiles'.
void add_products(const Source& source, Index begin, Index count, const double* row_scale,
                  const Strips& strips, Upcoming upcoming, double* sums) {
  const Index columns = source.column_count, strip_count = (columns + lanes - 1) / lanes;
  if (columns == 2 && count % lanes == 0 && !row_scale) {
    const StripTask pair{source.columns, 2, source.index, source.shifts, begin, count, nullptr};
    return with_column_reader(
        pair, [&](const auto& read) { multiply_pair(read, count, sums, sums + lanes); });
  }
  // A tile would stall on a wide block's rows, which lie far apart and beyond the nearer caches.
  const bool wide = columns > Strips::narrow;
  const Index packed_ahead = wide ? strip_count : smaller(strip_count, 2);
  Index prefetches = strip_count * prefetches_a_step(true);
  for_tiles(columns,
            [&](const Tile& tile) { prefetches += tile.packs ? 0 : prefetches_a_step(false); });
  Fetcher fetcher(upcoming, prefetches * ((count + step_rows - 1) / step_rows));
  Block block{
      strips.stride, 0, row_scale, {nullptr, 0, source.index, nullptr, begin, 0, nullptr}, nullptr};
  const auto packer_of = [&](Index strip, Loop loop) __attribute__((always_inline)) {
    block.next.columns = source.columns + strip * lanes;
    block.next.column_count = smaller(lanes, columns - strip * lanes);
    block.next.shifts = source.shifts + strip * lanes;
    block.next.out = strips.values + strip * strips.stride;
    block.next_totals = sums + strip * lanes;
    return table_for_reader<Packing>(block.next)[row_scale != nullptr][loop];
  };
  for (Index done = 0; done < count; done += block.next.count) {
    // Rows past the last whole step go by themselves, since they need the slowest reader.
    const Index rest = count - done;
    block.next.count = rest < step_rows ? rest : smaller(strips.rows, rest - rest % step_rows);
    block.next.begin = begin + done;
    block.padded_rows = rest < step_rows ? step_rows : block.next.count;
    block.row_scale = row_scale ? row_scale + done : nullptr;
    const Index steps = block.padded_rows / step_rows;
    double* out = sums + strip_count * lanes;
    for (Index strip = 0; strip < packed_ahead; ++strip) {
      const Multiplier pack = packer_of(strip, strip == 0 ? with_rotations : alone);
      pack(out, out, out, fetcher.share(steps * prefetches_a_step(true)), block);
    }
    out += rotations * lanes;
    for_tiles(columns, [&](const Tile& tile) __attribute__((always_inline)) {
      const Multiplier multiply = tile.packs ? packer_of(tile.top + 1, in_tile)
                                  : wide     ? multiplier_for<true>(tile)
                                             : multiplier_for<false>(tile);
      multiply(strips.values + tile.top * strips.stride, strips.values + tile.left * strips.stride,
               out, fetcher.share(steps * prefetches_a_step(tile.packs)), block);
      out += tile.height * tile.width * lanes;
    });
  }
}

void collect(Index columns, double* sums, double* triangle) {
  const auto row = [&](Index i) { return triangle + i * (i + 1) / 2; };
  const auto take = [&] {
    const Vector sum = load(sums);
    store(sums, Vector{});
    sums += lanes;
    return sum;
  };
  const auto move_to = [&](double* out, Index room) {
    room < lanes ? store_first(out, take(), room) : store(out, take());
  };
  for (Index j = 0; j < columns; j += lanes) move_to(row(columns) + j, columns - j);
  for (Index by = 0; by < rotations; ++by) {
    const Vector products = take();
    for (Index j = 0; j < smaller(lanes, columns); ++j) {
      const Index i = (j + by) % lanes;
      if (i < columns) (i < j ? row(j)[i] : row(i)[j]) = products[j];
    }
  }
  for_tiles(columns, [&](const Tile& tile) {
    for (Index i = tile.top * lanes; i < tile.top * lanes + tile.height; ++i) {
      for (Index j = tile.left * lanes; j < (tile.left + tile.width) * lanes; j += lanes) {
        move_to(row(i) + j, i + 1 - j);
      }
    }
  });
}

}  // namespace

PACBAYES_DEFINE_KERNELS(OuterKernels, outer){lanes, add_products, collect};

}  // namespace pacbayes::kernels
