#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "kernels/subsets.hpp"
#include "pacbayes/selection/selection.hpp"
#include "regression/column_basis.hpp"

namespace pacbayes::selection {

constexpr double impossible = -infinity;

// One point of the grid of hyperparameters.
struct Setting {
  std::optional<double> prior_variance;  // or g
  std::optional<double> noise_variance;
};

// Whether some variance must be fitted for each model, so that no Scorer applies.
bool is_tuned(Prior prior, const Setting& setting);

// The log evidence of any set of columns under one prior with nothing to fit. It is
// an offset + fit_score(misfit) less each column's penalty, where the pivots and the misfit come
// from eliminating the columns from X'X + diag(ridges). Sums of squares are in the scaled units.
class Scorer {
 public:
  Scorer(const Statistics& statistics, const Regression& regression,
         const SelectionOptions& options, const Setting& setting);

  const Regression& regression() const { return *regression_; }
  // Infinite for a column whose coefficient the prior holds at zero.
  double ridge(Index column) const { return ridges_[column]; }
  bool admits(Index column) const { return std::isfinite(ridges_[column]); }

  double penalty(Index column, double pivot) const {
    return zellner_ ? column_penalty_ : (std::log(pivot) - log_ridges_[column]) / 2;
  }
  double fit_score(double misfit) const {
    if (integrated_) return total_ > 0 ? -half_contrasts_ * std::log(shrunk(misfit) / total_) : 0;
    return -shrunk(misfit) / (2 * noise_);
  }
  // The term that all models of this setting share. It is infinite when the target is constant, and
  // then counts as 0, so that models can still be compared.
  double finite_offset() const { return std::isfinite(offset_) ? offset_ : 0; }

  double noise(double misfit) const {
    return integrated_ ? shrunk(misfit) * per_contrast_ : noise_;
  }
  // The posterior is N(shrinkage * A^-1 X'y, shrinkage * noise * A^-1).
  double shrinkage() const { return shrinkage_; }
  // How much the score moves with the misfit.
  double sensitivity(double misfit) const;

  // The same scores, as the kernel wants them described.
  kernels::Subtree subtree() const;
  kernels::Subtree::Level level(Index column) const {
    return {ridges_[column], log_ridges_[column], regression_->tolerances[column]};
  }

  // These read a basis whose candidate c is the feature columns[c].
  double score(const ColumnBasis& basis, const ColumnSet& columns) const;
  // Fills in the terms, the variances and the coefficients of its first `size` candidates.
  void describe(const ColumnBasis& basis, const ColumnSet& columns, Index size,
                ScoredModel& model) const;

 private:
  double shrunk(double misfit) const { return unfitted_ + shrinkage_ * misfit; }

  const Regression* regression_;
  Setting setting_;
  bool zellner_;
  bool integrated_;
  double total_;
  double half_contrasts_;
  double per_contrast_;
  double g_ = 0;
  double column_penalty_ = 0;
  double shrinkage_ = 1;
  double unfitted_ = 0;
  double noise_ = 0;
  double offset_ = 0;
  std::vector<double> ridges_;
  std::vector<double> log_ridges_;
};

}  // namespace pacbayes::selection
