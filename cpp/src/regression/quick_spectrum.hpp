#pragma once

#include <optional>
#include <vector>

#include "pacbayes/regression/spectrum.hpp"

namespace pacbayes {

// Eigenvalues that doubles find are used down to this share of the largest.
constexpr double least_quick_ratio = 1e-6;

// The features whose scale is positive.
std::vector<Index> free_features(const std::vector<double>& scales);

// Turns directions over the listed features, as the prior sees them, into coefficient vectors. The
// first `nullity` go last.
Matrix coefficient_basis(const Matrix& directions, const std::vector<Index>& features,
                         const std::vector<double>& scales, Index nullity = 0);

// The spectrum in doubles, straight from the cross-products. Nothing if that would cost digits.
// Each gain takes a column from the equations' units to the prior's.
std::optional<Spectrum> quick_spectrum(const NormalEquations& equations,
                                       const std::vector<double>& scales,
                                       const std::vector<double>& gains, const Execution& execution,
                                       bool hurried);

}  // namespace pacbayes
