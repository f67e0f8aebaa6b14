#pragma once

#include <cmath>
#include <vector>

#include "regression/student_mixture.hpp"
#include "regression/variance_mixture.hpp"

namespace pacbayes {

// Finds equal-tailed intervals of quantities whose components the caller describes.
class MixtureIntervals {
 public:
  MixtureIntervals(const VarianceMixture& mixture, double level)
      : size_(mixture.size()),
        is_bounded_(mixture.degrees > 0),
        quantile_(is_bounded_ ? mixture.degrees : 1, (1 - level) / 2, mixture.weights) {}

  double standard_quantile() const { return quantile_.of_standard_component(); }

  // For i < count, component(i, k) is the shift from the mean, and the variance. The means come in
  // `lower`, and are overwritten. Entries are `step` apart. If given, only the `wanted` are solved.
  template <class Component>
  void solve(Index count, const Component& component, double* lower, double* upper, Index step,
             const bool* wanted = nullptr) const {
    std::vector<double> locations(size_), scales(size_);
    for (Index i = 0; i < count; ++i) {
      if (i % 256 == 0) checkpoint();
      if (wanted != nullptr && !wanted[i]) continue;
      for (Index k = 0; k < size_; ++k) {
        const auto [shift, variance] = component(i, k);
        locations[k] = shift;
        scales[k] = std::sqrt(variance);
      }
      const double mean = lower[i * step];
      lower[i * step] = is_bounded_ ? mean - quantile_(locations, scales, -1) : -infinity;
      upper[i * step] = is_bounded_ ? mean + quantile_(locations, scales, 1) : infinity;
    }
  }

 private:
  Index size_;
  bool is_bounded_;
  MixtureQuantile quantile_;
};

}  // namespace pacbayes
