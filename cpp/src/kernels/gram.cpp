// Exact cross-products of a panel's columns. Each lane of a register sums its own share of the
// rows, so no arithmetic is spent on padding columns or on the upper triangle. A tile keeps the
// sums of a few columns against a few others in registers, and adds up their lanes once, at its
// end.

#include "kernels/gram.hpp"

#include "kernels/shuffles.hpp"

namespace pacbayes::kernels {
namespace {

PACBAYES_INLINE Index row_start(Index i) { return i * (i + 1) / 2; }

// Calls consume(first, count, sums) for the lane sums of `size` vectors, `lanes` at a time.
template <int size, int first = 0, class Consume>
PACBAYES_INLINE void with_sums(Vector* vectors, const Consume& consume) {
  if constexpr (first < size) {
    constexpr int count = size - first < lanes ? size - first : lanes;
    consume(first, count, sums_of_lanes<count>(vectors + first));
    with_sums<size, first + lanes>(vectors, consume);
  }
}

PACBAYES_INLINE Vector load_some(const double* address, int count) {
  return count == lanes ? load(address) : load_first(address, count);
}

PACBAYES_INLINE void store_some(double* address, Vector value, int count) {
  count == lanes ? store(address, value) : store_first(address, value, count);
}

// Each sum starts from an offset of four times its Cauchy-Schwarz bound. It then never changes by
// a factor of two, so the part of a product that it takes in is an exact difference, and one fused
// operation recovers the rest: four operations a product, where TwoProduct and TwoSum take ten.
template <bool weighted>
struct ExactTiles {
  static constexpr int height = registers == 32 ? 3 : 2;
  static constexpr int width = height;

  Block block;
  const double* weighted_hi;  // the block times the weights
  const double* weighted_lo;
  const double* norms;
  double* triangle_hi;
  double* triangle_lo;

  PACBAYES_INLINE Vector offset(Index i, Index j) const {
    return broadcast(4 * norms[i] * norms[j]);
  }

  PACBAYES_INLINE static void accumulate(Vector a, Vector b, Vector& hi, Vector& lo) {
    if constexpr (has_fused_multiply_add) {
      const Vector sum = multiply_add(a, b, hi);
      lo += multiply_add(a, b, hi - sum);
      hi = sum;
    } else {
      const Extended product = exact_product(a, b);
      const Vector sum = hi + product.hi;
      lo += (product.hi + (hi - sum)) + product.lo;
      hi = sum;
    }
  }

  template <int rows, int columns, bool diagonal, int row = 0>
  PACBAYES_INLINE void finish(Vector (&hi)[rows][columns], Vector (&lo)[rows][columns], Index top,
                              Index left) const {
    if constexpr (row < rows) {
      constexpr int size = diagonal ? row + 1 : columns;
      PACBAYES_UNROLL
      for (int j = 0; j < size; ++j) hi[row][j] -= offset(top + row, left + j);
      // The high parts lie on the offset's grid, so their sum is exact too.
      Vector low_sums[(size + lanes - 1) / lanes];
      with_sums<size>(lo[row], [&](int first, int, Vector sum) { low_sums[first / lanes] = sum; });
      with_sums<size>(hi[row], [&](int first, int count, Vector high_sum) {
        const Index at = row_start(top + row) + left + first;
        const Extended sum =
            add({load_some(triangle_hi + at, count), load_some(triangle_lo + at, count)},
                {high_sum, low_sums[first / lanes]});
        store_some(triangle_hi + at, sum.hi, count);
        store_some(triangle_lo + at, sum.lo, count);
      });
      finish<rows, columns, diagonal, row + 1>(hi, lo, top, left);
    }
  }

  template <int rows, int columns, bool diagonal>
  [[gnu::noinline]] void tile(Index top, Index left) const {
    Vector hi[rows][columns], lo[rows][columns] = {};
    PACBAYES_UNROLL
    for (int i = 0; i < rows; ++i) {
      PACBAYES_UNROLL
      for (int j = 0; j < columns; ++j) hi[i][j] = offset(top + i, left + j);
    }
    for (Index k = 0; k < block.padded_size; k += lanes) {
      PACBAYES_UNROLL
      for (int i = 0; i < rows; ++i) {
        const Index at = (top + i) * block.stride + k;
        const Vector a = load(weighted_hi + at);
        PACBAYES_UNROLL
        for (int j = 0; j < (diagonal ? i + 1 : columns); ++j) {
          const Vector b = load(block.values + (left + j) * block.stride + k);
          accumulate(a, b, hi[i][j], lo[i][j]);
          if constexpr (weighted) lo[i][j] = multiply_add(load(weighted_lo + at), b, lo[i][j]);
        }
      }
    }
    finish<rows, columns, diagonal>(hi, lo, top, left);
  }
};

template <class Tiles, int size = Tiles::height>
void diagonal_tile(Tiles& tiles, Index top, Index wanted) {
  if (wanted == size) return tiles.template tile<size, size, true>(top, top);
  if constexpr (size > 1) diagonal_tile<Tiles, size - 1>(tiles, top, wanted);
}

template <class Tiles, int width = Tiles::width>
void tile_strip(Tiles& tiles, Index top, Index left, Index right) {
  for (; left + width <= right; left += width) {
    tiles.template tile<Tiles::height, width, false>(top, left);
  }
  if constexpr (width > 1) tile_strip<Tiles, width - 1>(tiles, top, left, right);
}

// Covers the triangle with strips of full height under a short first one. A wide panel goes in
// bands of columns that fit the second-level cache.
template <class Tiles>
void cover_triangle(Tiles& tiles, Index columns) {
  constexpr Index band = 120;
  const Index first_top = columns % Tiles::height;
  diagonal_tile(tiles, 0, first_top);
  for (Index left = 0; left < columns; left += band) {
    for (Index top = first_top; top < columns; top += Tiles::height) {
      if (top < left) continue;
      tile_strip(tiles, top, left, top < left + band ? top : left + band);
      if (top < left + band) diagonal_tile(tiles, top, Tiles::height);
    }
  }
}

void add_exact_products(const Block& block, const double* weights, double* scratch, double* norms,
                        double* triangle_hi, double* triangle_lo) {
  double* scratch_lo = weights ? scratch + block.columns * block.stride : nullptr;
  for (Index j = 0; j < block.columns; ++j) {
    Vector squares{};
    for (Index k = 0; k < block.padded_size; k += lanes) {
      const Index at = j * block.stride + k;
      const Vector value = load(block.values + at);
      Extended product{value, {}};
      if (weights != nullptr) {
        product = exact_product(load(weights + k), value);
        store(scratch + at, product.hi);
        store(scratch_lo + at, product.lo);
      }
      squares = multiply_add(product.hi, value, squares);
    }
    norms[j] = __builtin_sqrt(sum_of_lanes(squares));
  }
  if (weights != nullptr) {
    ExactTiles<true> tiles{block, scratch, scratch_lo, norms, triangle_hi, triangle_lo};
    cover_triangle(tiles, block.columns);
  } else {
    ExactTiles<false> tiles{block, block.values, nullptr, norms, triangle_hi, triangle_lo};
    cover_triangle(tiles, block.columns);
  }
}

WeightSums sum_weights(const double* weights, Index padded_size, double* roots) {
  Extended sum{};
  Vector least{}, positive{};
  for (Index k = 0; k < padded_size; k += lanes) {
    const Vector weight = load(weights + k);
    const Extended step = exact_sum(sum.hi, weight);
    sum = {step.hi, sum.lo + step.lo};
    least = minimum(least, weight);
    positive += weight > 0 ? broadcast(1) : Vector{};
    if (roots != nullptr) store(roots + k, square_root(weight));
  }
  Extended total{};
  double smallest = 0;
  for (int lane = 0; lane < lanes; ++lane) {
    total = add(total, {broadcast(sum.hi[lane]), broadcast(sum.lo[lane])});
    smallest = least[lane] < smallest ? least[lane] : smallest;
  }
  return {total.hi[0], total.lo[0], smallest, static_cast<Index>(sum_of_lanes(positive))};
}

void widen_ranges(const Block& block, const double* weights, double* least, double* greatest) {
  for (Index j = 0; j < block.columns; ++j) {
    Vector low = broadcast(least[j]), high = broadcast(greatest[j]);
    for (Index k = 0; k < block.padded_size; k += lanes) {
      const Vector value = load(block.values + j * block.stride + k);
      const Mask counted = load(weights + k) > 0;
      low = minimum(low, counted ? value : broadcast(__builtin_inf()));
      high = maximum(high, counted ? value : broadcast(-__builtin_inf()));
    }
    for (int lane = 0; lane < lanes; ++lane) {
      least[j] = low[lane] < least[j] ? low[lane] : least[j];
      greatest[j] = high[lane] > greatest[j] ? high[lane] : greatest[j];
    }
  }
}

}  // namespace

PACBAYES_DEFINE_KERNELS(GramKernels, gram){add_exact_products, sum_weights, widen_ranges};

}  // namespace pacbayes::kernels
