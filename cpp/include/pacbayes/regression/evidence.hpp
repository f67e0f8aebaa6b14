#pragma once

#include <optional>
#include <span>
#include <utility>

#include "pacbayes/regression/spectrum.hpp"

namespace pacbayes {

// ln(2 pi variance), without overflow.
double log_two_pi_times(double variance);

struct Variances {
  double prior = 0;
  double noise = 0;

  // sqrt(prior / noise): 0 without prior variance, and otherwise infinite without noise.
  double ratio() const;
};

// -log_evidence == n_effective * empirical_risk + kl, unless a term is infinite. None is NaN.
struct EvidenceTerms {
  double log_evidence = 0;
  double empirical_risk = 0;  // the posterior's mean negative log-likelihood per row
  double kl = 0;              // from the prior to the posterior
};

// What the evidence needs of the posterior at one ratio of the variances.
struct Shrinkage {
  double kept = 0;      // the effective number of parameters
  double dropped = 0;   // the rank less `kept`
  double residual = 0;  // the posterior mean's sum of squared errors
  double penalty = 0;   // its squared length as the prior sees it, over ratio^2

  double misfit() const { return residual + penalty; }
  // As Evidence::terms, for a positive noise variance. `narrowing` is ln det(I + ratio^2 X X') less
  // `kept`.
  EvidenceTerms terms(Variances variances, double narrowing, double n_effective,
                      double temperature) const;
};

// The variances at this positive, finite ratio: those given, and the best for the rest.
Variances variances_along(double ratio, std::optional<double> prior, std::optional<double> noise,
                          double misfit_per_row);

// One target's evidence as a function of the two variances, at O(rank) a value. It views the
// spectrum. `n_effective` is the total weight, less one with an intercept.
class Evidence {
 public:
  Evidence(const Spectrum& spectrum, Index target, double n_effective);

  // noise == 0 gives the limit, and needs an exact fit. prior may be infinite. With
  // temperature = lambda / n_effective the terms are those of the Gibbs posterior at lambda, and
  // -log_evidence == lambda * empirical_risk + kl.
  EvidenceTerms terms(Variances variances, double temperature = 1) const;

  // The global maximum over the variances that are not given, zeros included. Throws
  // NumericalError if it lies beyond the range of doubles.
  Variances maximise(std::optional<double> prior, std::optional<double> noise) const;

  // y' (I + ratio^2 X X')^-1 y and ln det(I + ratio^2 X X'), with X as the prior sees it.
  double misfit(double ratio) const;
  double log_determinant(double ratio) const;

  // As variances_along.
  Variances along(double ratio, std::optional<double> prior, std::optional<double> noise) const;

  // An interval of ln(ratio) that holds every stationary point that matters. Needs rank > 0.
  std::pair<double, double> search_range(std::optional<double> prior,
                                         std::optional<double> noise) const;

  // Whether the evidence grows without bound as the noise variance falls to zero.
  bool diverges() const;

 private:
  double log_evidence(Variances variances) const;
  double log_evidence(double ratio, double noise) const;
  double slope(double log_ratio, std::optional<double> prior, std::optional<double> noise) const;
  double solution_length() const;
  double rank() const { return static_cast<double>(singular_values_.size()); }

  std::span<const double> singular_values_;
  std::span<const double> projections_;
  double residual_;
  double n_effective_;
};

}  // namespace pacbayes
