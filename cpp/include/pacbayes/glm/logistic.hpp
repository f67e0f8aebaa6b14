// Logistic regression under a Gaussian prior: P(label 1) = sigmoid(score).
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "pacbayes/linear/linear_model.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

// The summed log loss, its gradient (d + 1 entries) and the lower triangle of its Hessian, end to
// end, each averaged over the classifier's weights. The terms of separate batches add. `weights` is
// null or one column.
std::vector<double> log_loss_terms(const LinearModel& classifier, const Rows& x, const Rows& labels,
                                   const Rows* weights, const Execution& execution = {});

// One pass over all the rows, wherever they are: the sum of their log_loss_terms.
using LogLossPass = std::function<std::vector<double>(const LinearModel&)>;

enum class Intercept {
  none,
  flat,
  // N(0, 10 + the prior variance of a score), which keeps it finite if there is only one class.
  // The evidence of a flat intercept takes its height from this prior.
  weak,
};

struct LogisticOptions {
  bool scaled = true;                    // the prior is on standardised columns
  std::optional<double> prior_variance;  // empty: maximise the approximate evidence
  Intercept intercept = Intercept::flat;
  double search_tolerance = 0.02;  // on the logarithm of the prior variance
  // Look for separation, and replace Laplace's approximation by the variational one if it is poor.
  bool refine = false;
};

struct LogisticFit {
  LinearModel posterior;  // Laplace's approximation, whose mean is the MAP, unless refined
  double prior_variance;
  double log_evidence;                     // by Laplace's approximation
  std::optional<Index> separating_column;  // if the classes are separated, the one that does most
};

// Some of the rows, whose log loss is about `share` times that of all. A fit starts from theirs.
struct LogisticSample {
  LogLossPass pass;  // empty if there is no sample
  double share = 1;
};

// `statistics` are those of the rows and labels that `pass` reads. Under a scaled prior, a constant
// column gets the weight zero and no row of the factor. Throws NumericalError if the prior is too
// wide to make dependent columns solvable.
LogisticFit fit_logistic(const Statistics& statistics, const LogLossPass& pass,
                         const LogisticOptions& options, const LogisticSample& sample = {});

// The score of each row that was fitted, had it been left out: one Newton step from the fit.
std::vector<double> leave_one_out_scores(const LinearModel& posterior, const Rows& x,
                                         const Rows& labels);

// An upper bound on KL(posterior || P), where P is a fixed mixture of centred Gaussians on the
// unshifted weights (docs/proofs/classifiers.md). Throws InputError unless the factor is
// triangular, as fit_logistic leaves it.
double divergence_from_scale_mixture(const LinearModel& posterior);

}  // namespace pacbayes
