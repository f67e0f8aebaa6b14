#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

// The caller's arguments are wrong. Python sees ValueError.
class InputError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// An InputError at a place in an array. The parts stay apart so that a caller who knows the
// columns' names, or where the batch starts, can say it better.
class LocatedError : public InputError {
 public:
  static constexpr Index no_row = -1;
  LocatedError(std::string problem, std::string array, Index row, std::vector<Index> columns);

  std::string problem;
  std::string array;
  Index row;
  std::vector<Index> columns;
};

// A row whose values are finite, but too large to compute with. Python sees both a ValueError and a
// NumericalError.
class LocatedOverflow : public LocatedError {
 public:
  using LocatedError::LocatedError;
};

// The input is valid but the arithmetic broke down. Python sees pacbayes.NumericalError.
class NumericalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The shortest spelling that tells the number from its neighbours, for messages.
std::string to_text(double value);

// Throws InputError("<name> must be <expected>; got <value>") unless `holds`.
void require(bool holds, const char* name, const char* expected, double value);

}  // namespace pacbayes
