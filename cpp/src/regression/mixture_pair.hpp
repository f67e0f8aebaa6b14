#pragma once

#include <utility>

#include "regression/variance_mixture.hpp"

namespace pacbayes {

// Two components that stand for a mixture's dozens, in the rows where those differ little.
//
// Each quantity of a component is regressed on the component's shrinkage x. The pair lies on those
// lines, at the nodes of Gauss's rule for x, which has three of its moments right. What remains is
// of fourth order in the slopes and of second order in the residuals, and both are known by row.
class MixturePair {
 public:
  using Component = std::pair<double, double>;  // a row's shift and variance

  // `quantile` is that of one standard component.
  MixturePair(const VarianceMixture& whole, const Spectrum& spectrum, double quantile);

  // Two weights, and three of everything else: the third is the deviation of the residuals.
  const VarianceMixture& mixture() const { return pair_; }

  // Whether the pair gives a row's quantile to about 1e-9 of its standard deviation.
  bool suffices(Component first, Component second, double residual_variance) const;
  bool suffices_at_centre() const;

 private:
  double mean(double first, double second) const {
    return pair_.weights[0] * first + pair_.weights[1] * second;
  }

  VarianceMixture pair_;
  double reach_;               // what an error in a scale or a location is multiplied by, at most
  double gap_ = 0;             // between the nodes, in deviations of x
  double root_kurtosis_ = 0;   // of x
  double residual_shift_ = 0;  // its mean square, at most, over the variance of the row's mean
};

}  // namespace pacbayes
