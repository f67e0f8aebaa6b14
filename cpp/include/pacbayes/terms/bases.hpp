#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"

// The rows of an additive model's design. In every column of values, NaN is a blank.
namespace pacbayes::terms {

using Values = std::span<const double>;
using Code = std::int32_t;
constexpr Code no_code = -1;

// Row i has values[i * width + k] in column codes[i] + k, or nothing if its code is negative.
// Without values it has a single 1.
struct BandView {
  const Code* codes = nullptr;
  const double* values = nullptr;
  Index width = 1;
  Index columns = 0;
};

// Compressed sparse rows.
struct SparseEntries {
  std::vector<std::int64_t> starts{0};
  std::vector<Code> indices;
  std::vector<double> values;
};

// Each value's position in the increasing `levels`, or no_code. A blank gets `blank`.
void level_codes(Values x, Values levels, Code blank, Code* codes, const Execution& execution);

// How many of the increasing `edges` lie below each value. A blank gets no_code.
void bin_codes(Values x, Values edges, Code* codes, const Execution& execution);

// Piecewise linear functions, as a band of width 2. A value's place is interpolated between the
// `places` of two or more increasing `knots`, and held beyond them. Places rise from 0 to a whole
// number, and function j peaks at place j. With `blank`, one more column indicates blanks.
void hat_rows(Values x, Values knots, Values places, bool blank, Code* codes, double* values,
              const Execution& execution);

// Cubic B-splines on `knots`, of which the first and last three lie at or beyond the range's ends.
// Values are held within the range or, if the spline is cyclic, wrapped into it.
struct CubicSpline {
  Values knots;
  bool cyclic = false;
  bool blank = false;  // one more column indicates blanks

  Index functions() const { return std::ssize(knots) - (cyclic ? 7 : 4); }
  // A cyclic row wraps round, so its band is all the columns.
  Index width() const { return cyclic ? functions() + blank : 4; }
  void rows(Values x, Code* codes, double* values, const Execution& execution) const;
};

// The products of one entry of each band. Their cells are numbered with the last band's column
// varying fastest, and cells[j], which increase, becomes column j. Other cells are left out.
SparseEntries product_rows(std::span<const BandView> bands, Index rows,
                           std::span<const Index> cells, const Execution& execution);

constexpr Index most_bins = 256;
constexpr Index other_bin = most_bins - 1;  // a blank number, or a level without a bin of its own

// A byte a row, one column after another.
struct BinnedRows {
  const std::uint8_t* bins = nullptr;
  Index rows = 0;
  Index columns = 0;

  const std::uint8_t* column(Index j) const { return bins + j * rows; }
};

struct Condition {
  Index column = 0;
  std::bitset<most_bins> bins;  // those that meet it
};
using Rule = std::vector<Condition>;

// A column for each rule, which is 1 in the rows that meet all its conditions.
SparseEntries rule_rows(const BinnedRows& binned, std::span<const Rule> rules,
                        const Execution& execution);

}  // namespace pacbayes::terms
