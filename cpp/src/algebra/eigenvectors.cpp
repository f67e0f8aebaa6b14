// Householder's reduction straight to three diagonals, and then QR steps. Band is quicker, but its
// two stages would both have to be undone on the eigenvectors. Their signs decide the draws of a
// seed, so a change to the steps here changes the answers of saved models.

#include <algorithm>
#include <cmath>
#include <utility>

#include "algebra/decompositions.hpp"
#include "algebra/qr_steps.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/rows/panel.hpp"

namespace pacbayes {
namespace {

// Rows are cleared from the last up, and each leaves in its place v of the reflection I - v v'. The
// update that a mirror owes the rows above is applied during the next one's sweep, which halves the
// memory traffic.
void reduce(Panel& rows, std::vector<double>& diagonal, std::vector<double>& beside) {
  Panel vectors(3, rows.columns());
  const double* p = vectors.column(0);
  double *q = vectors.column(1), *w = vectors.column(2);
  for (Index k = rows.columns() - 1; k >= 0; --k) {
    checkpoint();
    double* v = rows.column(k);
    add_multiple(-p[k], q, v, k + 1);
    add_multiple(-q[k], p, v, k + 1);
    diagonal[k] = v[k];
    if (k == 0) break;
    beside[k - 1] = make_mirror(v, k);
    kernels::eigen().sweep({rows.column(0), rows.stride(), k, p, q, v, w});
    add_multiple(-dot(w, v, k) / 2, v, w, k);
    p = v;
    std::swap(q, w);
  }
}

}  // namespace

// Records the rotations, and replays all steps on the identity, a slab of its columns at a time.
EigenDecomposition eigen_decomposition(const Matrix& matrix, const Execution& execution) {
  const Index size = matrix.rows();
  double unit = 0;
  for (Index i = 0; i < size; ++i) unit = std::max(unit, matrix(i, i));
  unit = std::ldexp(1.0, std::ilogb(unit));
  Panel mirrors(size, size);
  for (Index i = 0; i < size; ++i) add_multiple(1 / unit, matrix.row(i), mirrors.column(i), i + 1);
  std::vector<double> values(size), beside(size);
  reduce(mirrors, values, beside);

  std::vector<kernels::Rotation> rotations;
  rotations.reserve(size * size * 5 / 4);
  std::vector<std::pair<Index, Index>> runs;  // the first row, and the number of rotations
  const auto record = [&](Index k, kernels::Rotation rotation) {
    if (runs.empty() || runs.back().first + runs.back().second != k) runs.emplace_back(k, 0);
    ++runs.back().second;
    rotations.push_back(rotation);
  };
  if (!diagonalise<1>(values.data(), beside.data(), size, record)) {
    throw NumericalError("the eigenvectors of a matrix could not be found: rescale the columns");
  }
  const std::vector<Index> order = increasing_order(values);
  EigenDecomposition result{{}, Matrix(size, size)};
  for (const Index i : order) result.values.push_back(values[i] * unit);

  const auto& kernel = kernels::eigen();
  const Index width = kernel.slab_width;
  const auto replay = [&](Index task, int) {
    const Index first = task * width, columns = std::min(width, size - first);
    Panel memory(1, size * width);
    double* slab = memory.column(0);
    for (Index j = 0; j < columns; ++j) slab[(first + j) * width + j] = 1;
    for (Index k = size - 1; k > 0; --k) kernel.reflect(mirrors.column(k), k, slab);
    const kernels::Rotation* next = rotations.data();
    for (const auto& [top, count] : runs) {
      kernel.rotate(next, count, slab + top * width);
      next += count;
    }
    for (Index i = 0; i < size; ++i) {
      std::copy_n(slab + order[i] * width, columns, result.vectors.row(i) + first);
    }
  };
  parallel_for(size < 128 ? Execution{1} : execution, ceil_divide(size, width), replay);
  return result;
}

}  // namespace pacbayes
