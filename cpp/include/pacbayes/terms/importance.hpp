#pragma once

#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes::terms {

// The variance over the rows of a combination of the adjacent features from `first` on.
double combination_variance(const Statistics& statistics, Index first,
                            std::span<const double> coefficients);

}  // namespace pacbayes::terms
