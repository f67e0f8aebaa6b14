#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "pacbayes/linear/linear_model.hpp"
#include "pacbayes/regression/evidence.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

enum class Prior { isotropic, scaled, g, ard };

struct PosteriorOptions {
  Prior prior = Prior::scaled;
  // Variances left out maximise the evidence. An infinite prior_variance is least squares.
  std::optional<double> prior_variance;
  std::optional<double> noise_variance;
  bool fit_intercept = true;
  std::optional<double> g;       // for Prior::g; by default the total weight
  std::optional<double> lambda;  // of the tempered Gibbs posterior; by default it is Bayes's
  bool hurried = false;          // as for decompose()

  // Throws InputError for a value out of range, or options that do not go together.
  void check() const;
};

// Which of the variances that were left out came to zero.
enum class Boundary { none, no_signal, no_noise, constant_target };

struct LevelFit;

struct TargetFit {
  std::vector<double> coefficients;
  double intercept = 0;
  // The prior is w_j ~ N(0, variances.prior * spectrum->scales[j]^2), but for Prior::g, where
  // variances.prior is g times the noise variance.
  Variances variances;
  // With Prior::g and no given noise variance, log_evidence integrates the noise variance out and
  // the other terms are at variances.noise.
  EvidenceTerms terms;
  Boundary boundary = Boundary::none;
  double digits = 0;  // a rough count of correct digits in the coefficients and the noise variance

  std::shared_ptr<const Spectrum> spectrum;  // shared by all targets, but for Prior::ard
  std::vector<double>
      coordinate_variances;    // of the posterior, along each row of spectrum->basis()
  double level_variance = 0;   // of the regression function at the centre
  double column_variance = 0;  // the columns' mean variance, as the prior sees them

  // Null, unless a category's levels were eliminated. The spectrum then has only its scales.
  std::shared_ptr<const LevelFit> levels;

  // Of each coefficient; not for Prior::g.
  std::vector<double> prior_variances() const;
};

// The Gaussian posterior of every target. With an intercept the regression function is
// level + w . (x - centre), where the level is independent of w.
class Posterior {
 public:
  // Throws InputError for bad options or no rows, and LocatedError for least squares on dependent
  // columns. It keeps no reference to `statistics`.
  Posterior(const Statistics& statistics, const PosteriorOptions& options,
            const Execution& execution = {});

  // The same fit to no more rows than features, from the products of the rows with each other. It
  // has no spread: covariances, draws and intervals throw InputError. Nothing if these rows or
  // options need the statistics, as bad values do. `weights` is null or one column.
  static std::optional<Posterior> of_wide_rows(const Rows& x, const Rows& y, const Rows* weights,
                                               const PosteriorOptions& options,
                                               const Execution& execution = {});

  const PosteriorOptions& options() const { return options_; }
  Index features() const { return std::ssize(centre_); }
  Index targets() const { return std::ssize(fits_); }
  const TargetFit& target(Index k) const { return fits_.at(k); }
  double weight() const { return weight_; }
  // lambda if it was given; otherwise the total weight, less one with an intercept.
  double n_effective() const { return options_.lambda.value_or(contrasts()); }
  double contrasts() const { return weight_ - (options_.fit_intercept ? 1 : 0); }
  // The features' means rounded to doubles, or zeros without an intercept.
  const std::vector<double>& centre() const { return centre_; }
  // The posterior mean of the regression function at centre().
  double level(Index k) const { return levels_.at(k); }

  // The regression function's posterior at the fitted variances, or its mean alone. The former,
  // like covariance(), throws InputError past max_columns.
  LinearModel model(Index k, bool with_spread) const;
  // Of the coefficients, features x features.
  Matrix covariance(Index k) const;

  // Turns rows of features + 1 standard normal numbers into posterior draws of the coefficients
  // followed by the intercept.
  Matrix draws(Index k, const Rows& normals) const;

 private:
  template <class Means>
  Posterior(const Means& means, const PosteriorOptions& options,
            std::vector<std::pair<TargetFit, ExtendedVector>> solved);

  PosteriorOptions options_;
  double weight_;
  std::vector<double> centre_;
  std::vector<double> levels_;
  std::vector<TargetFit> fits_;
};

}  // namespace pacbayes
