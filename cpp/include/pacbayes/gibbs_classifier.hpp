// Posteriors over linear classifiers that minimise a PAC-Bayes bound. docs/classifiers.md has the
// bounds. They hold for every posterior, so nothing here needs to converge to be valid.
#pragma once

#include <span>
#include <vector>

#include "pacbayes/linear_classifier.hpp"

namespace pacbayes {

// A posterior Q beside the prior's component that it was fitted to. In that component's standard
// coordinates, Q = N(offsets, diag(exp(2 log_spreads))).
struct GibbsPosterior {
  GaussianClassifier classifier;
  std::vector<double> offsets;
  std::vector<double> log_spreads;
  double component_cost;  // minus the logarithm of the component's mass in the prior

  // An upper bound on KL(Q || prior).
  double divergence() const;
};

struct DrawnClassifier {
  GaussianClassifier classifier;  // deterministic
  double divergence;              // at least 0, and at least ln(dQ / dprior) at the draw
};

// `noise` has one standard normal value for each offset.
DrawnClassifier draw_classifier(const GibbsPosterior& posterior, std::span<const double> noise);

// A learnt prior is a mixture of these multiples of a Laplace posterior's spread.
struct PriorComponent {
  double spread;
  double mass;
};
inline constexpr PriorComponent learnt_prior_components[] = {{0.125, 0.8}, {0.5, 0.15}, {2, 0.05}};

// The beta at which Catoni's bound on `rows` rows is least, if their risk is `expected_risk` and
// the divergence is small.
double catoni_beta(double expected_risk, double rows, double delta);

// Minimises Catoni's bound under the learnt prior around `laplace`, over the counted rows x or a
// sample of them.
GibbsPosterior minimise_catoni_bound(const GaussianClassifier& laplace, const Rows& x,
                                     const Rows& labels, double beta,
                                     const Execution& execution = {});

// Minimises the kl bound under the prior N(0, I) on the unshifted weights, starting in the
// direction of the mean of `guess`.
GibbsPosterior minimise_kl_bound(const GaussianClassifier& guess, const Rows& x, const Rows& labels,
                                 double delta, const Execution& execution = {});

}  // namespace pacbayes
