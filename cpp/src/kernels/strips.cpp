#include "kernels/strips.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

// A tile's sums fill three quarters of the registers.
constexpr Index tile_rows = 6;
constexpr Index tile_vectors = registers / 8;

// c - a * b. GCC does not fold a negation into multiply_add.
PACBAYES_INLINE Vector less_product(Vector a, Vector b, Vector c) {
#if defined(__AVX512F__)
  return _mm512_fnmadd_pd(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fnmadd_pd(a, b, c);
#else
  return multiply_add(-a, b, c);
#endif
}

// With `solves`, the rows of `left` go on past `depth` as a triangle, which is then divided out.
template <Index rows, bool solves>
void update_tile(const double* left, Index stride, Index depth, const double* strip, double* out) {
  for (Index column = 0; column < strip_width; column += tile_vectors * lanes) {
    Vector sums[rows][tile_vectors];
    PACBAYES_UNROLL
    for (Index r = 0; r < rows; ++r) {
      PACBAYES_UNROLL
      for (Index v = 0; v < tile_vectors; ++v) {
        sums[r][v] = load(out + r * strip_width + column + v * lanes);
      }
    }
    for (Index k = 0; k < depth; ++k) {
      Vector right[tile_vectors];
      PACBAYES_UNROLL
      for (Index v = 0; v < tile_vectors; ++v) {
        right[v] = in_register(load(strip + k * strip_width + column + v * lanes));
      }
      PACBAYES_UNROLL
      for (Index r = 0; r < rows; ++r) {
        const Vector factor = broadcast(left[r * stride + k]);
        PACBAYES_UNROLL
        for (Index v = 0; v < tile_vectors; ++v) {
          sums[r][v] = less_product(factor, right[v], sums[r][v]);
        }
      }
    }
    PACBAYES_UNROLL
    for (Index r = 0; r < rows; ++r) {
      const double* triangle = left + r * stride + depth;
      PACBAYES_UNROLL
      for (Index v = 0; v < tile_vectors; ++v) {
        if constexpr (solves) {
          PACBAYES_UNROLL
          for (Index k = 0; k < r; ++k) {
            sums[r][v] = less_product(broadcast(triangle[k]), sums[k][v], sums[r][v]);
          }
          sums[r][v] *= 1 / triangle[r];
        }
        store(out + r * strip_width + column + v * lanes, sums[r][v]);
      }
    }
  }
}

// Rows [begin, end) of `out`, in whole tiles and then in smaller ones.
template <bool solves, Index rows = tile_rows>
void update_rows(const double* left, Index stride, Index begin, Index end, Index depth,
                 const double* strip, double* out) {
  for (; begin + rows <= end; begin += rows) {
    update_tile<rows, solves>(left + begin * stride, stride, solves ? begin : depth, strip,
                              out + begin * strip_width);
  }
  if constexpr (rows > 1)
    update_rows<solves, (rows > 2 ? 2 : 1)>(left, stride, begin, end, depth, strip, out);
}

void subtract(const double* left, Index stride, Index rows, Index depth, const double* strip,
              double* out) {
  update_rows<false>(left, stride, 0, rows, depth, strip, out);
}

void substitute(const double* lower, Index stride, Index begin, Index end, double* strip) {
  update_rows<true>(lower, stride, begin, end, 0, strip, strip);
}

}  // namespace

PACBAYES_DEFINE_KERNELS(StripKernels, strips){subtract, substitute};

}  // namespace pacbayes::kernels
