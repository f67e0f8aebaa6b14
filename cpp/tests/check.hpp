#pragma once

// These tests run without Python, and so under emulators and sanitizers. Each test_*.cpp defines
// run_tests(), which main.cpp calls once for each instruction set.

#include <cstdint>

#include "pacbayes/base/matrix.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes::tests {

void run_tests();

void check(bool holds, const char* what);
// Within `tolerance` of `expected`, absolutely.
void check_near(double got, double expected, double tolerance, const char* what);

Matrix normal_matrix(Index rows, Index columns, std::uint64_t seed);

inline Rows rows_of(const Matrix& matrix) {
  return Rows::row_major(matrix.data(), matrix.rows(), matrix.columns());
}

}  // namespace pacbayes::tests
