#pragma once

#include <memory>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/base/lazy.hpp"
#include "pacbayes/regression/normal_equations.hpp"

namespace pacbayes {

class Band;

// The costly part of a Spectrum, which the evidence and the coefficients do not need.
struct Axes {
  Matrix basis;        // one row per positive scale, one column per feature
  Matrix projections;  // u_i . y for the u_i of these very rows, targets x rank
};

// The regression in coordinates where prior and likelihood are both diagonal. Under the prior
// w_j ~ N(0, prior_variance * scales[j]^2), w = sum_i a_i basis().row(i) with independent
// a_i ~ N(0, prior_variance), and X basis().row(i) = singular_values[i] u_i with orthonormal u_i.
// It serves every target and every pair of variances.
struct Spectrum {
  std::vector<double> scales;           // one per feature; 0 fixes the coefficient at zero
  std::vector<double> singular_values;  // the positive ones; later rows of basis() are null vectors
  // u_i . y, targets x rank. The u_i may differ from those of axes() in sign, or by a rotation
  // where singular values are equal, which the evidence cannot see.
  Matrix projections;
  std::vector<double> residuals;         // each target's least sum of squares; 0 for an exact fit
  std::vector<double> direction_errors;  // the root of the error of X'X along each row of basis()
  // Null, or X'X of the features with a positive scale, as the prior sees them.
  std::shared_ptr<const Band> reduced;
  Lazy<Axes> axes;

  const Matrix& basis() const { return axes().basis; }
  Index rank() const { return std::ssize(singular_values); }
  Index directions() const { return std::ssize(direction_errors); }
};

// Small singular values keep their relative accuracy whatever the scales. With `hurried`, narrow
// problems may lose up to five digits for speed. Throws NumericalError if the scaled columns
// overflow.
Spectrum decompose(const NormalEquations& equations, std::vector<double> scales,
                   const Execution& execution, bool hurried = false);

// The posterior mean when sqrt(prior_variance / noise_variance) = ratio, which may be 0 or
// infinite, refined against the double-double equations.
ExtendedVector posterior_mean(const NormalEquations& equations, const Spectrum& spectrum,
                              Index target, double ratio);

// Scales for the "scaled" prior: one over each feature's standard deviation (root mean square if
// not centred), and 0 where that is zero.
std::vector<double> standardising_scales(const Statistics& statistics, bool centred);

}  // namespace pacbayes
