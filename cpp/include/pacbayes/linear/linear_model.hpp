// The one linear model: a Gaussian over linear functions of a row, and its values on blocks of
// rows.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/compact_panel.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// The weights are mean + factor' z, for a standard normal z. A row x has the value
// weights . (x - centre, 1). With no row in the factor, the model is one fixed function.
class LinearModel {
 public:
  // For d features: centre has d entries, mean d + 1, and factor d + 1 columns. Throws InputError
  // for other shapes or values that are not finite.
  LinearModel(std::vector<double> centre, std::vector<double> mean, Matrix factor);
  LinearModel(std::vector<double> centre, const std::vector<double>& mean);

  Index features() const { return std::ssize(centre_); }
  Index rank() const { return factor_.rows(); }
  const std::vector<double>& centre() const { return centre_; }
  const std::vector<double>& mean() const { return mean_; }
  const Matrix& factor() const { return factor_; }

  // The same standard deviations times `spread`; 0 gives the mean function alone.
  LinearModel with_spread(double spread) const;
  // The same functions about another centre. About zero, the last weight is the usual intercept.
  LinearModel about(std::vector<double> centre) const;
  // The fixed function at the standard coordinates z.
  LinearModel draw(std::span<const double> z) const;
  Matrix covariance() const;

 private:
  std::vector<double> centre_;
  std::vector<double> mean_;
  Matrix factor_;
};

// One thread's view of a block of rows under a model, which must outlive it. Scoring and predicting
// share it, so a certificate counts the very numbers that predict returns. kernels/chosen, a
// shortcut for scoring, must give the same bits.
class ModelBlock {
 public:
  static constexpr Index capacity = Panel::default_capacity;

  // Throws InputError for a wrong column count.
  ModelBlock(const LinearModel& model, const Rows& x);
  ModelBlock(const ModelBlock&) = delete;
  ModelBlock& operator=(const ModelBlock&) = delete;

  // Takes the rows from `begin`, as many as fit. Throws LocatedError for a value that is not
  // finite, and LocatedOverflow for such a result.
  void load(Index begin);

  Index size() const { return design_.size(); }
  Index padded_size() const { return design_.dense().padded_size(); }
  // The rows, with the centre taken from their dense columns.
  const CompactPanel& design() const { return design_; }
  // Column k is row k of the factor times each row of the design.
  const Panel& whitened() const { return whitened_; }
  // Of each row's value. Both may be overwritten until the next load.
  double* means() { return moments_.column(0); }
  double* variances() { return moments_.column(1); }

 private:
  const LinearModel* model_;
  Rows x_;
  Matrix mean_;
  CentredProduct mean_product_;
  CentredProduct factor_product_;
  CompactPanel design_;
  Panel whitened_;
  Panel moments_;
};

// Calls visit(block, first row) on every block of x, in threads.
void for_each_block(const LinearModel& model, const Rows& x, const Execution& execution,
                    const std::function<void(ModelBlock&, Index)>& visit);

// Throws InputError unless `column` is one column with as many rows as x.
void require_one_per_row(const Rows& column, const Rows& x, const char* name);

}  // namespace pacbayes
