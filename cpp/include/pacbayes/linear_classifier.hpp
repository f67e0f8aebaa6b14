// Gaussians over linear classifiers, and what they do on rows. Labels are 0 and 1.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pacbayes/execution.hpp"
#include "pacbayes/panel.hpp"
#include "pacbayes/rows.hpp"

namespace pacbayes {

// The weights are mean + factor' z, for a standard normal z. A row x has the score
// weights . (x - shift, 1), and the class 1 if that is positive.
class GaussianClassifier {
 public:
  // For d features: shift has d entries, mean d + 1, and factor d + 1 columns and any number of
  // rows; with none, the classifier is deterministic. Throws InputError for other shapes or values
  // that are not finite.
  GaussianClassifier(std::vector<double> shift, std::vector<double> mean, Matrix factor);

  Index features() const { return std::ssize(shift_); }
  Index rank() const { return factor_.rows(); }
  const std::vector<double>& shift() const { return shift_; }
  const std::vector<double>& mean() const { return mean_; }
  const Matrix& factor() const { return factor_; }

  // The same standard deviations times `spread`; 0 gives the deterministic classifier.
  GaussianClassifier with_spread(double spread) const;
  // The same classifier with a shift of zero, whose last weight is the usual intercept.
  GaussianClassifier unshifted() const;
  Matrix covariance() const;

 private:
  std::vector<double> shift_;
  std::vector<double> mean_;
  Matrix factor_;
};

// One thread's view of a block of rows under a classifier, which must outlive it.
class ScoredBlock {
 public:
  static constexpr Index capacity = Panel::default_capacity;

  explicit ScoredBlock(const GaussianClassifier& classifier);

  // Takes the rows from `begin`, as many as fit. Throws InputError for a wrong column count and
  // LocatedError for a value or a score that is not finite.
  void load(const Rows& x, Index begin);

  // x - shift, and then a column of ones.
  const Panel& design() const { return design_; }
  // factor times each row of the design.
  const Panel& whitened() const { return whitened_; }
  // Of each row's score. Both may be overwritten until the next load.
  double* means() { return moments_.column(0); }
  double* variances() { return moments_.column(1); }

 private:
  const GaussianClassifier* classifier_;
  Matrix mean_;
  Panel design_;
  Panel whitened_;
  Panel moments_;
};

// Each row's mean score or, given a standard normal `noise` a row, its score under a fresh draw.
void score_rows(const GaussianClassifier& classifier, const Rows& x, const double* noise,
                double* scores, const Execution& execution = {});

// Row-major, x.size() x 2: E sigmoid(-score) and E sigmoid(score).
void class_probabilities(const GaussianClassifier& classifier, const Rows& x, double* probabilities,
                         const Execution& execution = {});

enum class LabelRule {
  sign,      // the class is 1 if the score is positive
  logistic,  // the class is 1 with probability sigmoid(score)
};

// The rows whose row_key(seed, offset + row) is at least `lowest_key`.
struct CountedRows {
  std::uint64_t seed = 0;
  Index offset = 0;
  double lowest_key = 0;
};

struct ErrorCount {
  double errors = 0;  // expected, over the weights and the rule
  Index rows = 0;
};

ErrorCount count_errors(const GaussianClassifier& classifier, LabelRule rule, const Rows& x,
                        const Rows& labels, const CountedRows& counted = {},
                        const Execution& execution = {});

// Throws InputError unless `column` is one column with as many rows as x.
void require_one_per_row(const Rows& column, const Rows& x, const char* name);

}  // namespace pacbayes
