// The margin bound of a linear classifier w: the prior is N(0, I) and the posterior
// N(scale * w / |w|, I).
#pragma once

#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// The cosine between each row and the weights, negated where the label is 0, and 0 if either
// vector is zero. The intercept is the weight of one more feature, whose value is `constant`.
std::vector<double> normalised_margins(std::span<const double> coefficients, double intercept,
                                       double constant, const Rows& x, const Rows& labels,
                                       const Execution& execution = {});

// The posterior's expected number of errors on rows with these margins.
double margin_errors(std::span<const double> margins, double scale);

constexpr double margin_divergence(double scale) { return scale * scale / 2; }

// The scale with the least kl bound on `rows` rows, of which `margins` are all or a sample.
double best_margin_scale(std::span<const double> margins, double rows, double delta);

}  // namespace pacbayes
