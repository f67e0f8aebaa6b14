#pragma once

#include <vector>

#include "pacbayes/base/double_double.hpp"
#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

// Double-double numbers with the high and low parts in separate arrays, as vector code wants them.
class ExtendedVector {
 public:
  ExtendedVector() = default;
  explicit ExtendedVector(Index size) : hi(zero_vector(size)), lo(zero_vector(size)) {}

  Index size() const { return std::ssize(hi); }
  DoubleDouble operator[](Index i) const { return {hi[i], lo[i]}; }
  void set(Index i, DoubleDouble value) {
    hi[i] = value.hi;
    lo[i] = value.lo;
  }

  // this[i] += other[i], for vectors of one size.
  void add(const ExtendedVector& other);
  // this[first + i] += factor * other[other_first + i] for i < count. The ranges must not overlap.
  void add_multiple(Index first, DoubleDouble factor, const ExtendedVector& other,
                    Index other_first, Index count);

  std::vector<double> hi;
  std::vector<double> lo;
};

// Where entry (i, j), j <= i, of a lower triangle lies when its rows are stored end to end.
constexpr Index triangle_index(Index i, Index j) { return i * (i + 1) / 2 + j; }
constexpr Index triangle_size(Index order) { return triangle_index(order, 0); }

}  // namespace pacbayes
