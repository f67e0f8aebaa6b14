#include "additive/basis.hpp"

#include <algorithm>
#include <cmath>

#include "algebra/strip.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes::additive {
namespace {

constexpr Index most_border_values = Index{1} << 27;

// Replaces each of `count` consecutive vectors v by matrix * v.
void multiply_each(const Matrix& matrix, double* vectors, Index count) {
  const Index size = matrix.rows();
  if (size == 1) {
    for (Index k = 0; k < count; ++k) vectors[k] *= matrix(0, 0);
    return;
  }
  std::vector<double> old(size);
  for (double* v = vectors; v < vectors + count * size; v += size) {
    for (Index i = 0; i < size; ++i) old[i] = std::exchange(v[i], 0);
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < size; ++j) v[i] += matrix(i, j) * old[j];
    }
  }
}

}  // namespace

Matrix identity(Index size) {
  Matrix matrix(size, size);
  for (Index i = 0; i < size; ++i) matrix(i, i) = 1;
  return matrix;
}

EigenDecomposition decompose(Matrix matrix) {
  const Index size = matrix.rows();
  const double norm = std::sqrt(dot(matrix.data(), matrix.data(), size * size));
  if (size == 1 || norm == 0) return {std::vector<double>(size, matrix(0, 0)), identity(size)};
  // The reduction wants a positive diagonal.
  for (Index i = 0; i < size; ++i) matrix(i, i) += 2 * norm;
  EigenDecomposition eigen = eigen_decomposition(matrix);
  for (double& value : eigen.values) value -= 2 * norm;
  return eigen;
}

void sandwich_each(const Matrix& left, double* matrices, Index count) {
  const Index size = left.rows();
  multiply_each(left, matrices, count * size);
  for (double* m = matrices; m < matrices + count * size * size; m += size * size) {
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < i; ++j) std::swap(m[i * size + j], m[j * size + i]);
    }
  }
  multiply_each(left, matrices, count * size);
}

Border Basis::apply(const Border& old, Index width, Index columns) const {
  std::vector<Index> places(columns, -1), block_of(kept.size(), -1);
  for (Index i = 0; i < std::ssize(kept); ++i) places[kept[i]] = i;
  std::vector<Matrix> mixes;
  for (const auto& [first, values] : blocks) {
    std::fill_n(block_of.begin() + first, values.rows(), std::ssize(mixes));
    mixes.push_back(transposed(values));
  }
  Border border;
  border.columns.reserve(old.columns.size());
  border.values.reserve(old.values.size());
  for (Index level = 0; level < old.levels(); ++level) {
    Index open = -1;  // the block whose columns end the border so far
    for (Index entry = old.starts[level]; entry < old.starts[level + 1]; ++entry) {
      const Index i = places[old.columns[entry]];
      if (i < 0) continue;
      const double* values = &old.values[entry * width];
      if (block_of[i] < 0) {
        border.columns.push_back(static_cast<std::int32_t>(i));
        for (Index a = 0; a < width; ++a) border.values.push_back(factors[i] * values[a]);
        continue;
      }
      const Matrix& mix = mixes[block_of[i]];
      const Index first = blocks[block_of[i]].first, size = mix.rows();
      if (std::exchange(open, block_of[i]) != block_of[i]) {
        for (Index j = 0; j < size; ++j)
          border.columns.push_back(static_cast<std::int32_t>(first + j));
        border.values.resize(border.values.size() + size * width);
      }
      double* out = &border.values[border.values.size() - size * width];
      if (width == 1) {
        add_multiple(factors[i] * values[0], mix.row(i - first), out, size);
        continue;
      }
      for (Index a = 0; a < width; ++a) {
        const double value = factors[i] * values[a];
        for (Index j = 0; j < size; ++j) out[j * width + a] += value * mix(i - first, j);
      }
    }
    border.end_level();
    if (std::ssize(border.values) > most_border_values) {
      throw InputError("the largest category's levels meet the other columns in more than " +
                       std::to_string(most_border_values) + " places: use fewer curves and pairs");
    }
  }
  multiply_each(levels, border.values.data(), std::ssize(border.columns));
  return border;
}

Arrowhead Basis::apply(const Arrowhead& old, const Execution& execution) const {
  const Index size = std::ssize(kept);
  Arrowhead result{old.width, {}, {}, Matrix(size, size)};
  for_each_strip(size, worth_threads(execution, 16 * size * size),
                 [&](Index first, Index count, Strip&, Strip&) {
                   for (Index i = first; i < first + count; ++i) {
                     const double* from = old.corner.row(kept[i]);
                     double* to = result.corner.row(i);
                     for (Index j = 0; j <= i; ++j) to[j] = factors[i] * factors[j] * from[kept[j]];
                   }
                 });
  if (!blocks.empty()) result.corner = congruence(blocks, std::move(result.corner), execution);
  if (levels.rows() > 0) {
    result.diagonal = old.diagonal;
    sandwich_each(levels, result.diagonal.data(), old.border.levels());
    result.border = apply(old.border, old.width, old.corner.rows());
  }
  return result;
}

std::vector<double> Basis::apply(const Arrowhead& old, const std::vector<double>& sums) const {
  const Index eliminated = old.border.levels() * levels.rows();
  std::vector<double> result(sums.begin(), sums.begin() + eliminated);
  multiply_each(levels, result.data(), old.border.levels());
  for (Index i = 0; i < std::ssize(kept); ++i) {
    result.push_back(factors[i] * sums[old.eliminated() + kept[i]]);
  }
  for (const auto& [first, values] : blocks) multiply_each(values, &result[eliminated + first], 1);
  return result;
}

std::vector<double> Basis::restore(const Arrowhead& old, std::vector<double> coefficients) const {
  const Index eliminated = old.border.levels() * levels.rows();
  for (const auto& [first, values] : blocks) {
    multiply_each(transposed(values), &coefficients[eliminated + first], 1);
  }
  multiply_each(transposed(levels), coefficients.data(), old.border.levels());
  std::vector<double> result(old.size());
  std::copy_n(coefficients.begin(), eliminated, result.begin());
  for (Index i = 0; i < std::ssize(kept); ++i) {
    result[old.eliminated() + kept[i]] = factors[i] * coefficients[eliminated + i];
  }
  return result;
}

}  // namespace pacbayes::additive
