#pragma once

#include "statistics/shifted_sums.hpp"

namespace pacbayes {

// shifted_sums for rows with compact groups, whose columns are not shifted unless constant.
ShiftedSums compact_sums(const Rows& data, const Rows* weights, bool extended,
                         const Execution& execution);

}  // namespace pacbayes
