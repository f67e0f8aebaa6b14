#include "pacbayes/terms/importance.hpp"

namespace pacbayes::terms {

double combination_variance(const Statistics& statistics, Index first,
                            std::span<const double> coefficients) {
  double sum = 0;
  for (Index i = 0; i < std::ssize(coefficients); ++i) {
    if (coefficients[i] == 0) continue;
    checkpoint();
    for (Index j = 0; j <= i; ++j) {
      const double cross = statistics.cross(first + i, first + j, true).hi;
      sum += (i == j ? 1 : 2) * coefficients[i] * coefficients[j] * cross;
    }
  }
  return std::max(0.0, sum / statistics.weight().hi);
}

}  // namespace pacbayes::terms
