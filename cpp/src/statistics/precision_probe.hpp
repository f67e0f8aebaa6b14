#pragma once

#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

// Whether the statistics' rounding errors leave about 12 digits in least-squares coefficients and
// 9 in the residual sums of squares. It uses no BLAS, so that the answer is the same on every run.
// `x` gives the layout of the features.
bool is_precise_enough(const Statistics& statistics, const Rows& x, const Execution& execution);

}  // namespace pacbayes
