#pragma once

#include <optional>
#include <vector>

#include "pacbayes/algebra/products.hpp"
#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

// Below this many columns the core's own routines are as quick as LAPACK's.
constexpr Index fewest_lapack_columns = 40;

struct EigenDecomposition {
  std::vector<double> values;  // increasing
  Matrix vectors;              // one a row
};

// Reads the lower triangle, whose largest diagonal entry must be positive and not subnormal. No bit
// depends on the number of threads. Throws NumericalError if the iteration does not settle.
EigenDecomposition eigen_decomposition(const Matrix& matrix, const Execution& execution = {1});

// Of a symmetric matrix. Nothing if the host has lent no LAPACK, or the iteration does not settle.
std::optional<EigenDecomposition> lapack_eigen(Matrix matrix);

// matrix = U diag(values) V', with the rows of `right` those of V' and then a basis of the rest.
struct SingularDecomposition {
  std::vector<double> values;
  Matrix right;
  Matrix projections;  // row t is U' times row t of the `targets` that were given
};

// Of a matrix of full row rank, such as a pivoted Cholesky factor. `graded` says that its columns
// differ widely in scale, so that small singular values may be known better than rounding of the
// largest would allow. Throws NumericalError if the iteration does not settle.
SingularDecomposition singular_decomposition(const Matrix& matrix, const Matrix& targets,
                                             bool graded);

}  // namespace pacbayes
