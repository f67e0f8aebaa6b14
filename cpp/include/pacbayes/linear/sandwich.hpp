// The second pass over the fitted rows that a sandwich covariance needs.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "pacbayes/linear/linear_model.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

// Sums in the coordinates z = factor (x - centre, 1) of a posterior whose covariance is the inverse
// of the loss's curvature. The bread is the identity there, so no condition number is squared.
// A row's score is z times minus its loss's slope, and a weight counts copies of the row.
class SandwichSums {
 public:
  struct Totals {
    double weight = 0;
    double residuals = 0;  // y less its mean
    double loss = 0;       // squared residuals, or the log loss
    Index exact_rows = 0;  // of leverage 1, whose residual is 0 whatever their y
    std::vector<double> coordinates;
  };

  // Without a noise variance the model is logistic, and y is 0 or 1. A lone row's squared score is
  // divided by (1 - leverage)^leverage_power.
  SandwichSums(LinearModel posterior, std::optional<double> noise_variance, int leverage_power);

  // It holds rank() doubles for each of these rows. `weights` may be null, and `clusters` has a
  // label for each row in every call or in none. Throws as Statistics::update does.
  void add(const Rows& x, const Rows& y, const Rows* weights, std::span<const Index> clusters,
           const Execution& execution = {});

  const Totals& totals() const { return totals_; }
  // Those with some weight.
  Index clusters() const { return std::ssize(places_); }
  // The sum of the squared scores of the rows or, if there are any, of the clusters.
  Matrix meat() const;
  // The rows' part of the curvature. The prior's is the identity less this.
  Matrix information() const;

 private:
  double* cluster_score(Index label);

  LinearModel posterior_;
  std::optional<double> noise_variance_;
  int leverage_power_;
  Totals totals_;
  Statistics meat_;
  Statistics information_;
  std::unordered_map<Index, Index> places_;  // of each cluster in `scores_`
  std::vector<double> scores_;
};

}  // namespace pacbayes
