#pragma once

#include <optional>

#include "pacbayes/regression/sweep.hpp"

namespace pacbayes {

// What Posterior would give for one target, to 11 digits or more and several times sooner: it works
// in doubles and forms no eigenvectors. Nothing if the options are other than a proper isotropic or
// scaled prior, or if the columns are too ill-conditioned or fit too exactly for that.
std::optional<PrefixFit> quick_fit(const Statistics& statistics, Index target,
                                   const PosteriorOptions& options);

}  // namespace pacbayes
