#pragma once

#include <vector>

#include "additive/block_sums.hpp"
#include "algebra/decompositions.hpp"

namespace pacbayes::additive {

// A variance is measured against the noise that one of its coefficients would have, fitted alone.
// One this small counts as zero, and still leaves the slope of the evidence ten digits.
constexpr double least_variance = 1e-6;

// One variance or one covariance matrix, shared by `levels` runs of `width` coordinates.
struct Component {
  Index block;
  Index first;
  Index levels;
  Index stride;
  Index width;
  // Either penalty of two: its part in each coordinate's precision, and the other's component.
  std::vector<double> shares = {};
  Index partner = -1;
  // The covariance over the noise variance is unit * variance * unit'.
  Matrix unit = {};
  double guess = 1;  // about half shrinks a typical coordinate
  bool confounded = false;

  Index coordinate(Index level) const { return first + level * stride; }
};

// Each component's variance. Eigenvalues are exactly 0 on the boundary.
using Variances = std::vector<EigenDecomposition>;

struct Prior {
  std::vector<Component> components;
  Variances start;
};

Prior make_prior(const BlockSums& sums, const std::vector<Block>& blocks, double rows,
                 const BlockOptions& options);

// The decomposition of a variance, with eigenvalues near least_variance or below it set to 0.
EigenDecomposition settle_variance(Matrix variance);

// V' diag(values) V.
Matrix compose(const EigenDecomposition& eigen);

// Fills the ratios, `boundary` and `confounded`.
void report_variances(const BlockSums& sums, const std::vector<Block>& blocks, const Prior& prior,
                      const Variances& variances, std::vector<BlockResult>& results);

}  // namespace pacbayes::additive
