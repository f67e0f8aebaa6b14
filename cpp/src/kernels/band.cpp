#include "kernels/band.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

template <int rows>
PACBAYES_INLINE void add_rows(const BlockProduct& task, Index first) {
  constexpr int width = lanes == 2 && registers == 32 ? 4 : 2;
  const auto [values, row_step, column_step] = task.left;
  for (Index column = 0; column < task.columns; column += width * lanes) {
    Vector sums[rows][width] = {};
    const double *left = values + first * row_step, *right = task.right + column;
    double* out = task.out + first * task.out_stride + column;
    PACBAYES_UNROLL
    for (int i = 0; i < rows; ++i) __builtin_prefetch(out + i * task.out_stride + task.ahead, 0, 2);
#pragma GCC unroll 2
    for (Index k = 0; k < task.depth; ++k, left += column_step, right += task.right_stride) {
      Vector held[width];
      PACBAYES_UNROLL
      for (int j = 0; j < width; ++j) held[j] = in_register(load(right + j * lanes));
      PACBAYES_UNROLL
      for (int i = 0; i < rows; ++i) {
        const Vector factor = broadcast(left[i * row_step]);
        PACBAYES_UNROLL
        for (int j = 0; j < width; ++j) sums[i][j] = multiply_add(factor, held[j], sums[i][j]);
      }
    }
    PACBAYES_UNROLL
    for (int i = 0; i < rows; ++i, out += task.out_stride) {
      PACBAYES_UNROLL
      for (int j = 0; j < width; ++j) store(out + j * lanes, load(out + j * lanes) + sums[i][j]);
    }
  }
}

void add_product(const BlockProduct& given) {
  const BlockProduct task = given;  // The stores cannot be taken to change a copy.
  Index first = 0;
  for (; first + 6 <= task.rows; first += 6) add_rows<6>(task, first);
  for (; first + 4 <= task.rows; first += 4) add_rows<4>(task, first);
  for (; first < task.rows; ++first) add_rows<1>(task, first);
}

constexpr int parts = half_band / lanes;

// half_band entries of a column.
struct Piece {
  Vector part[parts];

  PACBAYES_INLINE static Piece at(const double* address) {
    Piece piece;
    PACBAYES_UNROLL
    for (int k = 0; k < parts; ++k) piece.part[k] = load(address + k * lanes);
    return piece;
  }

  PACBAYES_INLINE void put(double* address) const {
    PACBAYES_UNROLL
    for (int k = 0; k < parts; ++k) store(address + k * lanes, part[k]);
  }

  PACBAYES_INLINE Piece plus(double factor, const Piece& other) const {
    Piece sum;
    PACBAYES_UNROLL
    for (int k = 0; k < parts; ++k) {
      sum.part[k] = multiply_add(broadcast(factor), other.part[k], part[k]);
    }
    return sum;
  }

  PACBAYES_INLINE double dot(const Piece& other) const {
    Vector sum = part[0] * other.part[0];
    PACBAYES_UNROLL
    for (int k = 1; k < parts; ++k) sum = multiply_add(part[k], other.part[k], sum);
    PACBAYES_UNROLL
    for (int by = lanes / 2; by > 0; by /= 2) sum += rotated(sum, by);
    return sum[0];
  }

  // For the reflection I - v v' whose v this is.
  PACBAYES_INLINE Piece reflect(const Piece& x) const { return x.plus(-dot(x), *this); }
};

// Takes x to a multiple of the first axis, in place, and returns the reflection that does so.
PACBAYES_INLINE Piece clear_piece(double* x) {
  Piece v = Piece::at(x);
  const double pivot = x[0], length = __builtin_copysign(__builtin_sqrt(v.dot(v)), pivot);
  Piece{}.put(x);
  if (__builtin_fabs(length) < 1e-100) return {};
  x[0] = -length;
  v.part[0] += Vector{length};
  return Piece{}.plus(1 / __builtin_sqrt(length * (pivot + length)), v);
}

// A square of the band times v.
PACBAYES_INLINE Piece square_times(const double* square, const double* v) {
  Piece even{}, odd{};
  PACBAYES_UNROLL
  for (int j = 0; j < half_band; j += 2) {
    even = even.plus(v[j], Piece::at(square + j * band_stride));
    odd = odd.plus(v[j + 1], Piece::at(square + (j + 1) * band_stride));
  }
  return even.plus(1, odd);
}

void clear_column(double* band, Index size, Index column, double* vectors, Index count,
                  Index stride) {
  Piece v = clear_piece(band + column * band_stride + column + 1);
  for (Index first = column + 1; first < size; first += half_band) {
    for (double* x = vectors + first; x < vectors + count * stride; x += stride) {
      v.reflect(Piece::at(x)).put(x);
    }
    double *diagonal = band + first * band_stride + first, *below = diagonal + half_band;
    alignas(64) double v_entries[half_band], w_entries[half_band];
    v.put(v_entries);

    // The square on the diagonal is held whole. It has moved on by one since the last column, and
    // its new row has no mirror image yet.
    constexpr Index last = half_band - 1;
    PACBAYES_UNROLL
    for (int j = 0; j < last; ++j)
      diagonal[last * band_stride + j] = diagonal[j * band_stride + last];

    const Piece moved = Piece{}.plus(-1, square_times(below, v_entries));
    Piece::at(below).plus(v_entries[0], moved).put(below);
    const Piece next = clear_piece(below);

    Piece w = Piece{}.plus(-1, square_times(diagonal, v_entries));
    w = w.plus(-w.dot(v) / 2, v);
    w.put(w_entries);
    for (int j = 0; j < half_band; ++j) {
      double* at = diagonal + j * band_stride;
      Piece::at(at).plus(v_entries[j], w).plus(w_entries[j], v).put(at);
    }
    for (int j = 1; j < half_band; ++j) {
      double* at = below + j * band_stride;
      next.reflect(Piece::at(at).plus(v_entries[j], moved)).put(at);
    }
    v = next;
  }
}

}  // namespace

PACBAYES_DEFINE_KERNELS(BandKernels, band){add_product, clear_column};

}  // namespace pacbayes::kernels
