#pragma once

#include <vector>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes::additive {

// The parameters from `first` are a symmetric matrix: its lower triangle by rows, with the entries
// off the diagonal times sqrt(2), so that lengths are kept. The matrix less diag(lowest) must be
// positive semi-definite. A matrix of one entry must also be at most `highest`.
struct MatrixRange {
  Index first;
  std::vector<double> lowest;
  double highest;

  Index width() const { return std::ssize(lowest); }
  Index size() const { return width() * (width() + 1) / 2; }
  Matrix unpack(const std::vector<double>& parameters) const;
};

// gradient . x + x' hessian x / 2, where x = 0 is within the ranges and the Hessian is definite.
struct Quadratic {
  std::vector<double> gradient;
  Matrix hessian;
  std::vector<MatrixRange> ranges;

  std::vector<double> minimum() const;
  double value(const std::vector<double>& x) const;
};

}  // namespace pacbayes::additive
