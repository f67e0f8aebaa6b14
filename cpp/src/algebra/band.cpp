// The reduction in two stages of Bischof, Lang and Sun: to a band by blocks of reflections, and
// from there to three diagonals by chasing bulges.

#include "algebra/band.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "algebra/qr_steps.hpp"
#include "kernels/band.hpp"
#include "pacbayes/algebra/products.hpp"
#include "pacbayes/base/extended_vector.hpp"

namespace pacbayes {
namespace {

using kernels::half_band;
using kernels::Strided;

// The lower triangle is held in square tiles that fit the first-level cache, each a column of a
// Panel. Those on the diagonal are whole.
constexpr Index tile = 3 * half_band;

// Calls visit(address, first column, count) on the pieces of a row's first `length` entries.
template <class Tiles, class Visit>
void for_pieces(Tiles& tiles, Index row, Index length, const Visit& visit) {
  for (Index first = 0; first < length; first += tile) {
    visit(tiles.column(triangle_index(row / tile, first / tile)) + row % tile * tile, first,
          std::min(tile, length - first));
  }
}

// A row's mirror acts on this many entries: those left of the band, and the first within it.
Index mirror_length(Index row) { return row > half_band ? row + 1 - half_band : 0; }

Index whole_bands(Index count) { return ceil_divide(count, half_band) * half_band; }

}  // namespace

// Rows are cleared from the last up, half_band at a time. Their mirrors, the columns of V, owe the
// rows above the update V W' + W V'. That is applied during the sweep that forms the next W, which
// halves the memory traffic.
class Band::Reduction {
 public:
  Reduction(Band& band, const Execution& execution)
      : band_(band),
        execution_(execution),
        capacity_(ceil_divide(band.size_, tile) * tile),
        owed_(3 * half_band, capacity_),
        rows_(half_band, capacity_),
        product_(half_band, capacity_),
        mirrors_(1, capacity_ * half_band),
        shares_(parts(band.size_), capacity_ * half_band) {}

  void run() {
    for (Index end = band_.size_; end > 0; end -= half_band) {
      checkpoint();
      const Index rest = std::max<Index>(end - half_band, 0);
      clear_rows(rest, end);
      if (rest == 0) return;
      sweep(rest);
      form_update(rest);
    }
  }

 private:
  // A sweep is cut into parts by its size alone, and each has its own share of A V.
  static Index parts(Index size) {
    return static_cast<Index>(std::bit_floor(std::clamp<std::size_t>(size / 256, 1, 16)));
  }

  // Adds the owed update, from entry (row, column) on, to `out`.
  void pay(Index row, Index column, Index rows, Index columns, double* out, Index stride,
           Index ahead = 0) const {
    add_product_({{owed_.column(0) + row, 1, owed_.stride()},
                  owed_.column(half_band) + column,
                  owed_.stride(),
                  out,
                  stride,
                  rows,
                  2 * half_band,
                  whole_bands(columns),
                  ahead});
  }

  void clear_rows(Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      for_pieces(band_.tiles_, i, i + 1, [&](const double* piece, Index first, Index count) {
        std::copy_n(piece, count, rows_.column(i - begin) + first);
      });
    }
    pay(begin, 0, end - begin, end, rows_.column(0), rows_.stride());
    for (Index i = end - 1; i >= begin; --i) {
      double* v = rows_.column(i - begin);
      const Index length = mirror_length(i);
      for (Index j = length; j <= i; ++j) band_.band_(j, i - j) = v[j];
      std::fill(v + length, v + whole_bands(end), 0.0);
      if (length == 0) continue;
      band_.band_(length - 1, half_band) = make_mirror(v, length);
      for (Index above = 0; above < i - begin; ++above) {
        add_multiple(-dot(v, rows_.column(above), length), v, rows_.column(above), length);
      }
      for_pieces(band_.tiles_, i, length, [&](double* piece, Index first, Index count) {
        std::copy_n(v + first, count, piece);
      });
    }
    for (Index j = 0; j < begin; ++j) {
      for (Index k = 0; k < half_band; ++k)
        mirrors_.column(0)[j * half_band + k] = rows_.column(k)[j];
    }
  }

  // Updates the leading `size` rows, and leaves their product with V in the first share.
  void sweep(Index size) {
    const Index count = parts(size), tiles = triangle_size(ceil_divide(size, tile));
    parallel_for(execution_, count, [&](Index part, int) {
      double* share = shares_.column(part);
      std::fill_n(share, size * half_band, 0.0);
      const auto multiply = [&](Strided block, Index to, Index from, Index rows, Index depth) {
        add_product_({block, mirrors_.column(0) + from * half_band, half_band,
                      share + to * half_band, half_band, rows, depth, half_band});
      };
      for (Index k = tiles * part / count, down = 0; k < tiles * (part + 1) / count; ++k) {
        while (triangle_size(down + 1) <= k) ++down;
        const Index row = down * tile, column = (k - triangle_size(down)) * tile;
        const Index rows = std::min(tile, size - row), columns = std::min(tile, size - column);
        double* values = band_.tiles_.column(k);
        pay(row, column, rows, columns, values, tile, k + 1 < tiles ? band_.tiles_.stride() : 0);
        multiply({values, tile, 1}, row, column, rows, columns);
        if (column < row) multiply({values, 1, tile}, column, row, columns, rows);
      }
    });
    for (Index part = 1; part < count; ++part) {
      add_multiple(1, shares_.column(part), shares_.column(0), size * half_band);
    }
  }

  // The mirrors' product is I - V T V', and W = V T' (V' A V) T / 2 - A V T.
  void form_update(Index size) {
    const auto inner = [&](const double* right) {
      Matrix out(half_band, half_band);
      add_product_({{rows_.column(0), rows_.stride(), 1},
                    right,
                    half_band,
                    out.data(),
                    half_band,
                    half_band,
                    size,
                    half_band});
      return out;
    };
    const Matrix overlaps = inner(mirrors_.column(0));
    Matrix minus_t(half_band, half_band), half_t(half_band, half_band);  // both transposed
    for (Index k = half_band - 1; k >= 0; --k) {
      minus_t(k, k) = -1;
      for (Index later = k + 1; later < half_band; ++later) {
        add_multiple(-overlaps(later, k), minus_t.row(later), minus_t.row(k), half_band);
      }
    }
    add_multiple(0.5, minus_t.data(), half_t.data(), half_band * half_band);
    const Matrix middle = product(product(half_t, inner(shares_.column(0))), transposed(minus_t));

    const Index width = whole_bands(size);
    for (Index j = 0; j < size; ++j) {
      for (Index k = 0; k < half_band; ++k)
        product_.column(k)[j] = shares_.column(0)[j * half_band + k];
    }
    for (Index k = 0; k < half_band; ++k) {
      std::copy_n(rows_.column(k), width, owed_.column(k));
      std::fill_n(owed_.column(half_band + k), width, 0.0);
      std::copy_n(rows_.column(k), width, owed_.column(2 * half_band + k));
      std::fill(product_.column(k) + size, product_.column(k) + width, 0.0);
    }
    const auto add_to_w = [&](const Matrix& left, const Panel& right) {
      add_product_({{left.data(), half_band, 1},
                    right.column(0),
                    right.stride(),
                    owed_.column(half_band),
                    owed_.stride(),
                    half_band,
                    half_band,
                    width});
    };
    add_to_w(minus_t, product_);
    add_to_w(middle, rows_);
  }

  Band& band_;
  const Execution& execution_;
  void (*add_product_)(const kernels::BlockProduct&) = kernels::band().add_product;
  Index capacity_;
  Panel owed_;     // V, W and V again, so that (V W) and (W V) both lie side by side
  Panel rows_;     // the rows being cleared, which become the next V
  Panel product_;  // A V
  Panel mirrors_;  // the next V, row by row
  Panel shares_;   // of A V, row by row
};

Band::Band(std::span<const double> triangle, Index size, const Execution& execution)
    : size_(size),
      tiles_(triangle_size(ceil_divide(size, tile)), tile * tile),
      band_(size, half_band + 1) {
  for (Index i = 0; i < size; ++i) unit_ = std::max(unit_, triangle[triangle_index(i, i)]);
  unit_ = std::ldexp(1.0, std::ilogb(unit_));
  for (Index i = 0; i < size; ++i) {
    for_pieces(tiles_, i, i + 1, [&](double* piece, Index first, Index count) {
      add_multiple(1 / unit_, &triangle[triangle_index(i, first)], piece, count);
    });
    double* corner = tiles_.column(triangle_index(i / tile, i / tile));
    for (Index r = i % tile, j = 0; j < r; ++j) corner[j * tile + r] = corner[r * tile + j];
  }
  Reduction(*this, execution).run();
}

void Band::reflect(Index row, double* vector) const {
  double along = 0;
  for_pieces(tiles_, row, mirror_length(row), [&](const double* v, Index first, Index count) {
    along += dot(v, vector + first, count);
  });
  for_pieces(tiles_, row, mirror_length(row), [&](const double* v, Index first, Index count) {
    add_multiple(-along, v, vector + first, count);
  });
}

std::optional<std::vector<double>> Band::eigenvalues(Matrix& vectors) const {
  const Index count = vectors.rows(), padded = size_ + 2 * half_band;
  Matrix turned(count, padded);
  for (Index t = 0; t < count; ++t) {
    checkpoint();
    std::copy_n(vectors.row(t), size_, turned.row(t));
    for (Index i = size_ - 1; i > half_band; --i) reflect(i, turned.row(t));
  }

  std::vector<double> band(padded * (kernels::band_stride + 1));
  const auto at = [&](Index i, Index j) -> double& { return band[j * kernels::band_stride + i]; };
  for (Index j = 0; j < size_; ++j) {
    for (Index k = 0; k <= half_band; ++k) at(j + k, j) = at(j, j + k) = band_(j, k);
  }
  std::vector<double> diagonal(size_), beside(size_);
  for (Index j = 0; j < size_; ++j) {
    checkpoint();
    kernels::band().clear_column(band.data(), size_, j, turned.data(), count, padded);
    diagonal[j] = at(j, j);
    beside[j] = at(j + 1, j);
  }

  Matrix entries = transposed(turned);
  const auto rotate = [rows = entries.data(), count](Index k, kernels::Rotation rotation) {
    for (double *x = rows + k * count, *end = x + count; x < end; ++x) {
      const double upper = x[0], lower = x[count];
      x[0] = rotation.cosine * upper + rotation.sine * lower;
      x[count] = rotation.cosine * lower - rotation.sine * upper;
    }
  };
  if (!diagonalise<4>(diagonal.data(), beside.data(), size_, rotate)) return std::nullopt;
  std::vector<double> values;
  for (const Index i : increasing_order(diagonal)) {
    for (Index t = 0; t < count; ++t) vectors(t, std::ssize(values)) = entries(i, t);
    values.push_back(diagonal[i] * unit_);
  }
  return values;
}

void Band::solve(double ridge, double* b) const {
  for (Index i = size_ - 1; i > half_band; --i) reflect(i, b);
  // Gaussian elimination, which a positive definite band allows without pivoting.
  Matrix upper = band_;
  const auto reach = [&](Index j) { return std::min(half_band, size_ - 1 - j); };
  for (Index j = 0; j < size_; ++j) {
    const double* row = upper.row(j);
    const double pivot = upper(j, 0) += ridge / unit_;
    for (Index k = 1; k <= reach(j); ++k) {
      const double multiplier = row[k] / pivot;
      for (Index l = k; l <= half_band; ++l) upper(j + k, l - k) -= multiplier * row[l];
      b[j + k] -= multiplier * b[j];
    }
  }
  for (Index j = size_ - 1; j >= 0; --j) {
    b[j] = (b[j] - dot(upper.row(j) + 1, b + j + 1, reach(j))) / upper(j, 0);
  }
  for (Index i = half_band + 1; i < size_; ++i) reflect(i, b);
  for (Index i = 0; i < size_; ++i) b[i] /= unit_;
}

}  // namespace pacbayes
