#include "kernels/vectors.hpp"

#include <sys/mman.h>

#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

std::vector<double> zero_vector(Index size) {
  std::vector<double> values;
  values.reserve(size);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = 1 << 21;
  if (const std::size_t bytes = size * sizeof(double); bytes >= 2 * huge_page) {
    const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(values.data()) % huge_page;
    madvise(reinterpret_cast<std::byte*>(values.data()) + skipped,
            (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
  values.resize(size);
  return values;
}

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
