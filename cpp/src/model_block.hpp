#pragma once

#include <array>

#include "kernels/losses.hpp"
#include "pacbayes/linear_models.hpp"
#include "pacbayes/panel.hpp"

namespace pacbayes {

// One worker's space for evaluating LinearModels on a block of rows. Scoring and predicting share
// it, so a certificate counts the very numbers that predict returns.
class ModelBlock {
 public:
  static constexpr Index capacity = Panel::default_capacity;
  using Column = std::array<double, capacity>;

  ModelBlock(Index features, Index functions);

  // Evaluates every function on the rows from `begin`, as many as fit. Throws if a value is not
  // finite.
  void evaluate(const LinearModels& models, const Rows& x, Index begin);
  // Loads the targets of the same rows.
  void load_targets(const Rows& y, Index begin);
  // For a Gaussian predictor: squares the values of functions 1 and up, and sums them in
  // `variance`.
  void sum_variances();

  Index size() const { return values_.size(); }
  // Function k's values, not clipped.
  const double* values(Index k) const { return values_.column(k); }
  const double* squares(Index k) const { return squares_.column(k); }
  // Function 0 against the targets, with `result` and the slopes as outputs.
  kernels::LossTask loss_task(Interval clip, double tolerance = 0);

  Column variance{};
  Column result{};
  Column by_mean{};
  Column by_variance{};

 private:
  Panel inputs_;
  Panel values_;
  Panel squares_;
  Panel targets_;
};

// How many rows make one task of a parallel loop over `functions` functions of each.
Index rows_per_task(Index features, Index functions);

}  // namespace pacbayes
