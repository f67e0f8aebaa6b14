#pragma once

#include <span>
#include <vector>

#include "pacbayes/algebra/arrowhead.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// The posterior covariance of a linear model's coefficients. Unlike a LinearModel's factor, it
// keeps a category's levels sparse, and a row costs the square of its entries, not of the columns.
class BlockCovariance {
 public:
  // `scale` times `inverse` is the covariance of the coefficients of `columns`, less their
  // `shifts`. Column `features` is the intercept's; a column that is not listed has no variance.
  // Throws InputError unless the parts fit together.
  BlockCovariance(Index features, std::vector<Index> columns, std::vector<double> shifts,
                  ArrowheadInverse inverse, double scale);

  Index features() const { return std::ssize(places_) - 1; }
  const std::vector<Index>& columns() const { return columns_; }
  const std::vector<double>& shifts() const { return shifts_; }
  const ArrowheadInverse& inverse() const { return inverse_; }
  double scale() const { return scale_; }

  // For each row, the variance of (row - centre) . coefficients + multiple * intercept. An empty
  // centre is zero. Throws InputError for a wrong shape and LocatedError for a bad value.
  void variances(const Rows& x, double multiple, std::span<const double> centre, double* out,
                 const Execution& execution = {}) const;

 private:
  std::vector<Index> columns_;
  std::vector<Index> places_;  // of each column in `columns_`, or -1
  std::vector<double> shifts_;
  ArrowheadInverse inverse_;
  double scale_;
};

}  // namespace pacbayes
