// The normal equations of statistics that keep a category apart, in a form that is never dense in
// its levels. Below, X is centred if there is an intercept, and P = X'X + diag(ratio * scales)^-2
// is the posterior's precision times the noise variance.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pacbayes/algebra/arrowhead.hpp"
#include "pacbayes/statistics/statistics.hpp"
#include "regression/level_pools.hpp"

namespace pacbayes {

// Centring would fill the sparse sums in, so the intercept is one more unknown instead. Only a
// column whose mean exceeds its deviation, and so is mostly non-zero, is shifted by its mean.
class LevelSystem {
 public:
  // `scales` are as in Spectrum. It keeps no reference to `statistics`.
  LevelSystem(const Statistics& statistics, bool centred, std::vector<double> scales,
              const Execution& execution);

  Index features() const { return std::ssize(scales_); }
  const std::vector<double>& scales() const { return scales_; }

 private:
  friend class LevelFactor;

  // A feature's position among the unknowns: the levels, the other features, and the intercept.
  Index slot(Index feature) const {
    return range_.contains(feature) ? feature - range_.first
                                    : range_.count + range_.place_of(feature);
  }

  // For the matrix whose unknowns are the coefficients over `gains`, which must outlive the result.
  LevelSubtraction subtraction(const std::vector<double>& gains, const Execution& execution) const;

  LevelRange range_;
  bool centred_;
  std::vector<double> scales_;
  std::vector<double> shifts_;
  std::vector<double> offsets_;  // each feature's centre less its shift
  Arrowhead sums_;
  LevelPools pools_;
};

// P at one ratio, factorised. Its system must outlive it. Vectors have an entry for each feature.
class LevelFactor {
 public:
  // The ratio may be 0, or infinite for least squares. Empty if P is singular to within rounding.
  static std::optional<LevelFactor> at(const LevelSystem& system, double ratio,
                                       const Execution& execution);

  // P^-1 times the vector.
  std::vector<double> solve(std::span<const double> vector) const;
  // ln det(I + ratio^2 X X'), with X as the prior sees it, for a finite ratio.
  double log_determinant() const;
  // The effective number of parameters, tr(P^-1 X'X).
  double kept() const;
  // The sum, over the features but the levels, of weights[j] * P^-1(j, j).
  double weighted_trace(std::span<const double> weights) const;
  // The diagonal of P^-1.
  std::vector<double> diagonal() const;
  // The variance of the regression function at each row, over the noise variance.
  void leverages(const Rows& x, double* out) const;
  // Turns features + 1 standard normal numbers into a draw, about the mean and over the noise's
  // deviation, of the coefficients and then of the function at the centre.
  std::vector<double> draw(std::span<const double> normals) const;

 private:
  LevelFactor(const LevelSystem& system, std::vector<double> gains, double prior,
              ArrowheadCholesky cholesky, const Execution& execution);
  ArrowheadInverse inverse() const;
  double corner_variance(Index slot) const;
  double pivot(Index level) const;
  // The level's row of the border, without gains, times a vector with the corner's entries.
  double pull(Index level, const double* corner) const;

  const LevelSystem* system_;
  std::vector<double> gains_;  // by slot: each unknown is its coefficient over this
  double prior_;               // the precision of each unknown but the intercept: 1, or 0 if flat
  ArrowheadCholesky cholesky_;
  Execution execution_;
};

// X'y - X'X w in double-double, where y is the column `response`.
ExtendedVector level_residual(const Statistics& statistics, bool centred, Index response,
                              const ExtendedVector& w);

}  // namespace pacbayes
