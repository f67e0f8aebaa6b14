// Products of dense matrices. No bit of a result depends on the number of threads.
#pragma once

#include <span>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

Matrix transposed(const Matrix& matrix);
Matrix product(const Matrix& left, const Matrix& right);

// Copies the lower triangle of a square matrix to the upper.
void mirror_lower(Matrix& matrix, const Execution& execution = {1});

// Takes factor * factor' from the lower triangle of `matrix`.
void subtract_square(const Matrix& factor, Matrix& matrix, const Execution& execution = {1});

// root * root', whole, for an upper triangular root.
Matrix square_of_root(Matrix root, const Execution& execution = {1});

// A square block on the diagonal of a matrix that is otherwise the identity.
struct DiagonalBlock {
  Index first;
  Matrix values;
};

// T * matrix * T', whole, where the blocks of T do not overlap. Reads the lower triangle.
Matrix congruence(std::span<const DiagonalBlock> blocks, Matrix matrix,
                  const Execution& execution = {1});

}  // namespace pacbayes
