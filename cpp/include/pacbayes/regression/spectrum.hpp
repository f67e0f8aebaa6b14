#pragma once

#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/regression/normal_equations.hpp"

namespace pacbayes {

// The regression in coordinates where prior and likelihood are both diagonal. Under the prior
// w_j ~ N(0, prior_variance * scales[j]^2), w = sum_i a_i basis.row(i) with independent
// a_i ~ N(0, prior_variance), and X basis.row(i) = singular_values[i] u_i with orthonormal u_i.
// It serves every target and every pair of variances.
struct Spectrum {
  std::vector<double> scales;           // one per feature; 0 fixes the coefficient at zero
  Matrix basis;                         // one row per positive scale, one column per feature
  std::vector<double> singular_values;  // the positive ones; later rows of basis are null vectors
  Matrix projections;                   // u_i . y, targets x rank
  std::vector<double> residuals;        // each target's least sum of squares; 0 for an exact fit

  Index rank() const { return std::ssize(singular_values); }
};

// Small singular values keep their relative accuracy whatever the scales. Throws NumericalError if
// the scaled columns overflow.
Spectrum decompose(const NormalEquations& equations, std::vector<double> scales,
                   const Execution& execution);

// The posterior mean when sqrt(prior_variance / noise_variance) = ratio, which may be 0 or
// infinite, refined against the double-double equations.
ExtendedVector posterior_mean(const NormalEquations& equations, const Spectrum& spectrum,
                              Index target, double ratio);

// Scales for the "scaled" prior: one over each feature's standard deviation (root mean square if
// not centred), and 0 where that is zero.
std::vector<double> standardising_scales(const Statistics& statistics, bool centred);

}  // namespace pacbayes
