#include "pacbayes/base/errors.hpp"

#include <charconv>
#include <utility>

namespace pacbayes {
namespace {

std::string describe(const std::string& problem, const std::string& array, Index row,
                     const std::vector<Index>& columns) {
  std::string text = array;
  if (row != LocatedError::no_row) text += ", row " + std::to_string(row);
  const char* separator = columns.size() == 1 ? ", column " : ", columns ";
  for (const Index column : columns) {
    text += separator + std::to_string(column);
    separator = ", ";
  }
  return text + ": " + problem;
}

}  // namespace

LocatedError::LocatedError(std::string problem, std::string array, Index row,
                           std::vector<Index> columns)
    : InputError(describe(problem, array, row, columns)),
      problem(std::move(problem)),
      array(std::move(array)),
      row(row),
      columns(std::move(columns)) {}

std::string to_text(double value) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, value).ptr};
}

void require(bool holds, const char* name, const char* expected, double value) {
  if (!holds) {
    throw InputError(std::string(name) + " must be " + expected + "; got " + to_text(value));
  }
}

}  // namespace pacbayes
