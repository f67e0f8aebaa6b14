#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "pacbayes/machine/index.hpp"

namespace pacbayes {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

// Large ones ask for huge pages, as NumPy's do: faults cost a wide solve a tenth of its time.
std::vector<double> zero_vector(Index size);

// An owned, dense, row-major matrix that starts as zeros.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index columns)
      : rows_(rows), columns_(columns), values_(zero_vector(rows * columns)) {}

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  double* data() { return values_.data(); }
  const double* data() const { return values_.data(); }
  double* row(Index i) { return data() + i * columns_; }
  const double* row(Index i) const { return data() + i * columns_; }
  double& operator()(Index i, Index j) { return row(i)[j]; }
  double operator()(Index i, Index j) const { return row(i)[j]; }

 private:
  Index rows_ = 0;
  Index columns_ = 0;
  std::vector<double> values_;
};

// Vector operations on the fastest instruction set. All arrays have `size` elements.
double dot(const double* x, const double* y, Index size);
void add_multiple(double factor, const double* x, double* y, Index size);  // y += factor * x

}  // namespace pacbayes
