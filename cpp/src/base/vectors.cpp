#include "kernels/vectors.hpp"

#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

double dot(const double* x, const double* y, Index size) {
  return kernels::vectors().dot(x, y, size);
}

void add_multiple(double factor, const double* x, double* y, Index size) {
  kernels::vectors().add_multiple(factor, x, y, size);
}

void ExtendedVector::add(const ExtendedVector& other) {
  kernels::vectors().add_extended(other.hi.data(), other.lo.data(), hi.data(), lo.data(), size());
}

void ExtendedVector::add_multiple(Index first, DoubleDouble factor, const ExtendedVector& other,
                                  Index other_first, Index count) {
  kernels::vectors().add_multiple_extended(factor.hi, factor.lo, other.hi.data() + other_first,
                                           other.lo.data() + other_first, hi.data() + first,
                                           lo.data() + first, count);
}

}  // namespace pacbayes
