#include "pacbayes/algebra/products.hpp"

#include <algorithm>

#include "algebra/strip.hpp"

namespace pacbayes {
namespace {

// Columns [first, first + count) of out = left * right, where `right` and `out` are rows `stride`
// apart. They may be the same rows.
void multiply_columns(const Matrix& left, const double* right, double* out, Index stride,
                      Index count, Strip& from, Strip& to) {
  from.clear(left.columns());
  to.clear(left.rows());
  for (Index k = 0; k < left.columns(); ++k) std::copy_n(right + k * stride, count, from.row(k));
  kernels::strips().subtract(left.data(), left.columns(), left.rows(), left.columns(), from.row(0),
                             to.row(0));
  for (Index i = 0; i < left.rows(); ++i) {
    for (Index j = 0; j < count; ++j) out[i * stride + j] = 0 - to.row(i)[j];
  }
}

}  // namespace

Matrix transposed(const Matrix& matrix) {
  Matrix out(matrix.columns(), matrix.rows());
  Strip::for_tiles(matrix.rows(), 0, matrix.columns(),
                   [&](Index i, Index j) { out(j, i) = matrix(i, j); });
  return out;
}

Matrix product(const Matrix& left, const Matrix& right) {
  Matrix out(left.rows(), right.columns());
  for_each_strip(right.columns(), {1}, [&](Index first, Index count, Strip& from, Strip& to) {
    multiply_columns(left, right.data() + first, out.data() + first, out.columns(), count, from,
                     to);
  });
  return out;
}

void mirror_lower(Matrix& matrix, const Execution& execution) {
  const Index size = matrix.rows();
  for_each_strip(size, worth_threads(execution, 16 * size * size),
                 [&](Index first, Index count, Strip&, Strip&) {
                   Strip::for_tiles(count, first, size, [&](Index i, Index j) {
                     if (j > first + i) matrix(first + i, j) = matrix(j, first + i);
                   });
                 });
}

void subtract_square(const Matrix& factor, Matrix& matrix, const Execution& execution) {
  const Index size = matrix.rows(), depth = factor.columns();
  for_each_strip(size, worth_threads(execution, size * size * depth / 2),
                 [&](Index first, Index count, Strip& rows, Strip& sums) {
                   rows.load_transposed(factor, first, 0, depth);
                   sums.clear(size - first);
                   kernels::strips().subtract(factor.row(first), depth, size - first, depth,
                                              rows.row(0), sums.row(0));
                   for (Index i = 0; i < size - first; ++i) {
                     add_multiple(1, sums.row(i), &matrix(first + i, first),
                                  std::min(count, i + 1));
                   }
                 });
}

Matrix square_of_root(Matrix root, const Execution& execution) {
  const Index size = root.rows();
  // A strip writes only columns that the strips after it do not read, in rows that those before it
  // do not read.
  for_each_strip(size, worth_threads(execution, size * size * size / 6),
                 [&](Index first, Index count, Strip& rows, Strip& sums) {
                   rows.load_transposed(root, first, first, size - first);
                   sums.clear(first + count);
                   kernels::strips().subtract(root.data() + first, size, first + count,
                                              size - first, rows.row(0), sums.row(0));
                   Strip::for_tiles(count, 0, first + count, [&](Index i, Index j) {
                     if (j <= first + i) root(first + i, j) = 0 - sums.row(j)[i];
                   });
                 });
  mirror_lower(root, execution);
  return root;
}

Matrix congruence(std::span<const DiagonalBlock> blocks, Matrix matrix,
                  const Execution& execution) {
  const Index size = matrix.rows();
  const Execution team = worth_threads(execution, 16 * size * size);
  // A row of blocks times T's block is read and written left of the diagonal and on it; a column of
  // blocks is likewise done below the diagonal and on it. So the rest of the upper triangle is
  // idle.
  for (const auto& [first, values] : blocks) {
    for (Index i = first; i < first + values.rows(); ++i) {
      for (Index j = first; j < i; ++j) matrix(j, i) = matrix(i, j);
    }
  }
  for_each_strip(size, team, [&](Index column, Index count, Strip& from, Strip& to) {
    for (const auto& [first, values] : blocks) {
      if (column >= first + values.rows()) continue;
      double* corner = &matrix(first, column);
      multiply_columns(values, corner, corner, size, count, from, to);
    }
  });
  for_each_strip(size, team, [&](Index row, Index count, Strip& from, Strip& to) {
    for (const auto& [first, values] : blocks) {
      const Index width = values.rows();
      if (row + count <= first) continue;
      from.load_transposed(matrix, row, first, width);
      to.clear(width);
      kernels::strips().subtract(values.data(), width, width, width, from.row(0), to.row(0));
      Strip::for_tiles(count, 0, width,
                       [&](Index i, Index k) { matrix(row + i, first + k) = 0 - to.row(k)[i]; });
    }
  });
  mirror_lower(matrix, execution);
  return matrix;
}

}  // namespace pacbayes
