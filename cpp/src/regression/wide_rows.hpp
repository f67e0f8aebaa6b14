#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "algebra/band.hpp"
#include "pacbayes/regression/spectrum.hpp"

namespace pacbayes {

// A regression on no more rows than features. It takes the place of Statistics and NormalEquations,
// and works with X X', which is the smaller matrix and has the same positive eigenvalues as X'X.
class WideRows {
 public:
  // `weights` is null or one column. With `standardise` the prior sees the columns as
  // standardising_scales makes them.
  WideRows(const Rows& x, const Rows& y, const Rows* weights, bool centred, bool standardise,
           const Execution& execution);

  // Without axes. Nothing if doubles would cost digits, as they do if the rows are nearly dependent
  // or their values extreme. posterior_mean may be called only after it has given one.
  std::optional<Spectrum> decompose(const Execution& execution);

  Index features() const { return features_; }
  Index targets() const { return values_.columns() - features_; }
  DoubleDouble weight() const { return weight_; }
  // Zero unless centred.
  DoubleDouble mean(Index column) const { return means_[column]; }
  double length(Index column) const { return lengths_[column]; }
  double root_error(Index column) const { return 0x1p-53 * length(column); }

  // As for NormalEquations, but refined against the rows.
  friend ExtendedVector posterior_mean(const WideRows& rows, const Spectrum& spectrum, Index target,
                                       double ratio);

 private:
  std::vector<double> row_products(const Execution& execution) const;

  Index features_;
  Index size_ = 0;  // the rows of positive weight, less one if centred
  Panel values_;    // the rows, or their contrasts: the features as the prior sees them, then y
  DoubleDouble weight_;
  ExtendedVector means_;
  std::vector<double> lengths_;  // the roots of the columns' sums of squares, or NaN if extreme
  std::vector<double> scales_;
  std::unique_ptr<const Band> reduced_;
};

}  // namespace pacbayes
