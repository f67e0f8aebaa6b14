#pragma once

#include <vector>

#include "algebra/decompositions.hpp"
#include "pacbayes/algebra/arrowhead.hpp"
#include "pacbayes/algebra/products.hpp"

namespace pacbayes::additive {

// New coordinates for an Arrowhead: a matrix T, whose rows are the new columns in terms of the old.
struct Basis {
  // The same width x width matrix for every level. If it is empty, the levels are dropped.
  Matrix levels;
  // Of the corner's columns, these are kept and multiplied by `factors`. Then `blocks` mix them.
  std::vector<Index> kept;
  std::vector<double> factors;
  std::vector<DiagonalBlock> blocks;

  // T old T', from the lower triangle of its corner to that of the result.
  Arrowhead apply(const Arrowhead& old, const Execution& execution) const;
  Border apply(const Border& old, Index width, Index columns) const;
  // T times sums with the columns of `old`, and T' times coefficients of the new columns.
  std::vector<double> apply(const Arrowhead& old, const std::vector<double>& sums) const;
  std::vector<double> restore(const Arrowhead& old, std::vector<double> coefficients) const;
};

// Replaces each of `count` consecutive square matrices m by left m left'.
void sandwich_each(const Matrix& left, double* matrices, Index count);

// Of a small symmetric matrix, definite or not.
EigenDecomposition decompose(Matrix matrix);

Matrix identity(Index size);

}  // namespace pacbayes::additive
