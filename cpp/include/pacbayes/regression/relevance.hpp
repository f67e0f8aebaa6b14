#pragma once

#include <optional>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

struct Relevance {
  std::vector<double> prior_variances;  // in the features' own units; exactly 0 for a pruned one
  double noise_variance;                // exactly 0 for a constant target or an exact fit
};

// Automatic relevance determination: maximises the evidence of one target over a prior variance
// for each feature and, unless it is given, the noise variance. The evidence has many local
// maxima. The result is the higher of those reached from the empty model and from the best common
// variance of the standardised features; no change of a single variance improves it.
// Throws InputError for a bad argument, and NumericalError if a variance does not fit in a double.
Relevance maximise_relevance(const Statistics& statistics, Index target, bool fit_intercept,
                             std::optional<double> noise_variance, const Execution& execution = {});

}  // namespace pacbayes
