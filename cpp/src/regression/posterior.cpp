#include "pacbayes/regression/posterior.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "bounds/special.hpp"
#include "pacbayes/algebra/products.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/regression/relevance.hpp"
#include "regression/fitted_line.hpp"
#include "regression/level_fit.hpp"
#include "regression/wide_rows.hpp"

namespace pacbayes {
namespace {

void require_independent_columns(const Spectrum& spectrum) {
  std::vector<Index> dependent;
  for (Index j = 0; j < std::ssize(spectrum.scales); ++j) {
    bool involved = spectrum.scales[j] == 0;
    for (Index i = spectrum.rank(); i < spectrum.directions(); ++i) {
      involved = involved || std::abs(spectrum.basis()(i, j)) > 1e-7 * spectrum.scales[j];
    }
    if (involved) dependent.push_back(j);
  }
  if (!dependent.empty()) refuse_dependent(std::move(dependent));
}

// The g prior is isotropic in the coordinates that make the columns orthonormal.
Spectrum whitened(const Spectrum& spectrum) {
  Spectrum result = spectrum;
  result.reduced = nullptr;
  result.direction_errors.resize(spectrum.rank());
  for (Index i = 0; i < spectrum.rank(); ++i) {
    result.direction_errors[i] /= std::exchange(result.singular_values[i], 1);
  }
  result.axes = Lazy<Axes>([spectrum] {
    Matrix basis(spectrum.rank(), std::ssize(spectrum.scales));
    for (Index i = 0; i < basis.rows(); ++i) {
      add_multiple(1 / spectrum.singular_values[i], spectrum.basis().row(i), basis.row(i),
                   basis.columns());
    }
    return Axes{std::move(basis), spectrum.axes().projections};
  });
  return result;
}

// Everything but the intercept, and the coefficients in double-double.
using SolvedTarget = std::pair<TargetFit, ExtendedVector>;

// Fits the targets that share a spectrum. `Equations` is NormalEquations or WideRows.
template <class Equations>
class Fitter {
 public:
  Fitter(const Equations& equations, Spectrum spectrum, const PosteriorOptions& options,
         double weight)
      : equations_(equations),
        options_(options),
        weight_(weight),
        contrasts_(weight - (options.fit_intercept ? 1 : 0)),
        temperature_(options.lambda && contrasts_ > 0 ? *options.lambda / contrasts_ : 1) {
    if (options.prior == Prior::g) {
      unwhitened_ = std::move(spectrum);
      spectrum = whitened(unwhitened_);
    }
    spectrum_ = std::make_shared<const Spectrum>(std::move(spectrum));
    double sum = 0, varying = 0;
    for (Index j = 0; j < equations.features(); ++j) {
      const double length = equations.length(j) * spectrum_->scales[j];
      sum += length * length / weight;
      varying += length > 0 ? 1 : 0;
    }
    column_variance_ = varying > 0 ? sum / varying : 0;
  }

  std::vector<SolvedTarget> fit_all(const Execution& execution) const {
    std::vector<SolvedTarget> fits(equations_.targets());
    parallel_for(equations_.features() >= 64 ? execution : Execution{1}, equations_.targets(),
                 [&](Index k, int) { fits[k] = fit(k, choose_variances(k)); });
    return fits;
  }

  SolvedTarget fit(Index target, Variances variances) const {
    TargetFit fit;
    fit.variances = variances;
    if (!std::isfinite(fit.variances.noise) ||
        (!options_.prior_variance && !std::isfinite(fit.variances.prior))) {
      throw NumericalError("the variances are too large for doubles: rescale X or y");
    }
    const Evidence evidence(*spectrum_, target, contrasts_);
    const double ratio = fit.variances.ratio() * std::sqrt(temperature_);
    fit.spectrum = spectrum_;
    fit.column_variance = column_variance_;
    fit.terms = terms(evidence, fit.variances);
    fit.boundary = boundary(evidence, fit.variances);
    set_spread(fit, ratio);
    ExtendedVector w = mean(target, ratio);
    fit.coefficients = w.hi;
    fit.digits = digits(target, fit, evidence, ratio);
    return {std::move(fit), std::move(w)};
  }

 private:
  double g() const { return options_.g.value_or(weight_); }

  Variances choose_variances(Index target) const {
    const std::optional<double> noise = options_.noise_variance;
    const Evidence evidence(*spectrum_, target, contrasts_);
    if (options_.prior != Prior::g) return evidence.maximise(options_.prior_variance, noise);
    if (contrasts_ == 0 && !noise) return {};
    return evidence.along(std::sqrt(g()), std::nullopt, noise);
  }

  EvidenceTerms terms(const Evidence& evidence, Variances variances) const {
    EvidenceTerms result = evidence.terms(variances, temperature_);
    if (options_.prior == Prior::g && !options_.noise_variance && !options_.lambda &&
        variances.noise > 0) {
      const double ratio = std::sqrt(g()), half = contrasts_ / 2;
      result.log_evidence = bounds::log_gamma(half) - evidence.log_determinant(ratio) / 2 -
                            half * std::log(std::numbers::pi * evidence.misfit(ratio));
    }
    return result;
  }

  Boundary boundary(const Evidence& evidence, Variances variances) const {
    if (variances.noise == 0) {
      return evidence.misfit(0) == 0 ? Boundary::constant_target : Boundary::no_noise;
    }
    return variances.prior == 0 && !options_.prior_variance ? Boundary::no_signal : Boundary::none;
  }

  double singular_value(Index i) const {
    return i < spectrum_->rank() ? spectrum_->singular_values[i] : 0;
  }

  void set_spread(TargetFit& fit, double ratio) const {
    const double noise = fit.variances.noise / temperature_;
    for (Index i = 0; i < spectrum_->directions(); ++i) {
      const double root = std::hypot(singular_value(i), 1 / ratio);
      fit.coordinate_variances.push_back(i < spectrum_->rank() ? noise / root / root
                                                               : fit.variances.prior);
    }
    fit.level_variance = options_.fit_intercept ? noise / weight_ : 0;
  }

  ExtendedVector mean(Index target, double ratio) const {
    if (options_.prior != Prior::g) return posterior_mean(equations_, *spectrum_, target, ratio);
    ExtendedVector w = posterior_mean(equations_, unwhitened_, target, infinity);
    const DoubleDouble strength = exact_product(g(), temperature_);
    for (Index j = 0; j < w.size(); ++j) w.set(j, w[j] * (strength / (strength + 1.0)));
    return w;
  }

  // First-order effects of the statistics' errors on the solve and on the misfit.
  double digits(Index target, const TargetFit& fit, const Evidence& evidence, double ratio) const {
    double error = 0x1p-53;
    for (Index i = 0; i < spectrum_->directions(); ++i) {
      const double root = std::hypot(singular_value(i), 1 / ratio);
      if (root > 0) error += std::pow(spectrum_->direction_errors[i] / root, 2);
    }
    if (!options_.noise_variance && fit.variances.noise > 0) {
      double root = equations_.root_error(equations_.features() + target);
      for (Index j = 0; j < equations_.features(); ++j) {
        root = std::hypot(root, equations_.root_error(j) * fit.coefficients[j]);
      }
      error += std::pow(root / std::sqrt(evidence.misfit(fit.variances.ratio())), 2);
    }
    return std::max(0.0, -std::log10(error));
  }

  const Equations& equations_;
  const PosteriorOptions& options_;
  double weight_;
  double contrasts_;
  double temperature_;
  Spectrum unwhitened_;
  std::shared_ptr<const Spectrum> spectrum_;
  double column_variance_ = 0;
};

// Under Prior::ard each target has a spectrum of its own.
SolvedTarget fit_relevance(const Statistics& statistics, const NormalEquations& equations,
                           Index target, const PosteriorOptions& options,
                           const Execution& execution) {
  Relevance relevance = maximise_relevance(statistics, target, options.fit_intercept,
                                           options.noise_variance, execution);
  for (double& variance : relevance.prior_variances) variance = std::sqrt(variance);
  Spectrum spectrum = decompose(equations, std::move(relevance.prior_variances), execution);
  const Variances variances{spectrum.directions() > 0 ? 1.0 : 0.0, relevance.noise_variance};
  return Fitter(equations, std::move(spectrum), options, statistics.weight().hi)
      .fit(target, variances);
}

std::vector<SolvedTarget> fit_targets(const Statistics& statistics, const PosteriorOptions& options,
                                      const Execution& execution) {
  options.check();
  if (statistics.levels().range.count > 0 && options.prior != Prior::g &&
      options.prior != Prior::ard) {
    // The elimination works in doubles. Where it has few digits, a spectrum may be affordable.
    const bool has_fallback = statistics.columns() <= 2048;
    try {
      auto fits = fit_levels(statistics, options, execution);
      const auto precise = [](const auto& fit) { return fit.first.digits >= 10; };
      if (!has_fallback || std::ranges::all_of(fits, precise)) return fits;
    } catch (const NumericalError&) {
      if (!has_fallback) throw;
    }
  }
  const NormalEquations equations(statistics, options.fit_intercept);
  require_rows_beyond(statistics, options.fit_intercept, 0);
  if (options.prior == Prior::ard) {
    std::vector<SolvedTarget> fits(statistics.targets());
    for (Index k = 0; k < statistics.targets(); ++k) {
      fits[k] = fit_relevance(statistics, equations, k, options, execution);
    }
    return fits;
  }
  Spectrum spectrum =
      decompose(equations, prior_scales(statistics, options), execution, options.hurried);
  if (options.prior_variance == infinity) {
    require_independent_columns(spectrum);
    if (!options.noise_variance)
      require_rows_beyond(statistics, options.fit_intercept, spectrum.rank());
  }
  return Fitter(equations, std::move(spectrum), options, statistics.weight().hi).fit_all(execution);
}

}  // namespace

void PosteriorOptions::check() const {
  const auto require_positive = [](const char* name, std::optional<double> value) {
    if (value) require(*value > 0 && *value < infinity, name, "positive and finite", *value);
  };
  require_positive("noise_variance", noise_variance);
  require_positive("g", g);
  require_positive("lam", lambda);
  if (const auto variance = prior_variance) {
    require(*variance >= 0, "prior_variance", "at least 0", *variance);
    if (prior == Prior::g) throw InputError("prior='g' takes g, not prior_variance");
    if (prior == Prior::ard) {
      throw InputError("prior='ard' chooses its own variances: leave prior_variance out");
    }
  }
  if (g && prior != Prior::g) throw InputError("g applies only to prior='g'");
}

std::vector<double> TargetFit::prior_variances() const {
  std::vector<double> result = spectrum->scales;
  for (double& scale : result) scale *= scale * variances.prior;
  return result;
}

template <class Means>
Posterior::Posterior(const Means& means, const PosteriorOptions& options,
                     std::vector<SolvedTarget> solved)
    : options_(options),
      weight_(means.weight().hi),
      centre_(centre_of(means, options.fit_intercept)) {
  for (Index k = 0; k < means.targets(); ++k) {
    auto& [fit, w] = solved[k];
    const auto [level, intercept] = place_line(means, features() + k, options.fit_intercept, w);
    fit.intercept = intercept;
    const auto finite = [](double value) { return std::isfinite(value); };
    if (!finite(fit.intercept) || !std::ranges::all_of(fit.coefficients, finite) ||
        !std::ranges::all_of(fit.coordinate_variances, finite) ||
        std::isnan(fit.terms.log_evidence)) {
      throw NumericalError("the posterior is too large for doubles: rescale X or y");
    }
    levels_.push_back(level);
    fits_.push_back(std::move(fit));
  }
}

Posterior::Posterior(const Statistics& statistics, const PosteriorOptions& options,
                     const Execution& execution)
    : Posterior(statistics, options, fit_targets(statistics, options, execution)) {}

std::optional<Posterior> Posterior::of_wide_rows(const Rows& x, const Rows& y, const Rows* weights,
                                                 const PosteriorOptions& options,
                                                 const Execution& execution) {
  options.check();
  if (weights != nullptr) require_one_per_row(*weights, x, "weights");
  require(y.size() == x.size(), "the number of rows of y", "that of X", y.size());
  if (options.prior == Prior::ard || options.prior_variance == infinity) return std::nullopt;
  WideRows rows(x, y, weights, options.fit_intercept, options.prior != Prior::isotropic, execution);
  if (!(rows.weight().hi > 1)) return std::nullopt;
  std::optional<Spectrum> spectrum = rows.decompose(execution);
  if (!spectrum) return std::nullopt;
  try {
    return Posterior(
        rows, options,
        Fitter(rows, *std::move(spectrum), options, rows.weight().hi).fit_all(execution));
  } catch (const NumericalError&) {
    return std::nullopt;
  }
}

LinearModel Posterior::model(Index k, bool with_spread) const {
  const TargetFit& fit = target(k);
  std::vector<double> mean = fit.coefficients;
  mean.push_back(level(k));
  if (!with_spread) return {centre_, mean};
  if (features() > max_columns) {
    throw InputError("a covariance, or a predictor that draws from it, is limited to " +
                     std::to_string(max_columns) +
                     " columns, counting each level; this model has " + std::to_string(features()) +
                     ". Predictions, spreads and intervals have no such limit");
  }
  if (fit.levels) {
    const LevelFactor level_factor = fit.levels->factor(fit.levels->fitted.ratio);
    Matrix factor(features() + 1, features() + 1);
    std::vector<double> axis(features() + 1);
    for (Index i = 0; i <= features(); ++i) {
      checkpoint();
      axis[i] = std::sqrt(fit.levels->fitted.noise);
      std::ranges::copy(level_factor.draw(axis), factor.row(i));
      axis[i] = 0;
    }
    return {centre_, std::move(mean), std::move(factor)};
  }
  const Matrix& basis = fit.spectrum->basis();
  Matrix factor(basis.rows() + 1, features() + 1);
  for (Index i = 0; i < basis.rows(); ++i) {
    add_multiple(std::sqrt(fit.coordinate_variances[i]), basis.row(i), factor.row(i), features());
  }
  factor(basis.rows(), features()) = std::sqrt(fit.level_variance);
  return {centre_, std::move(mean), std::move(factor)};
}

Matrix Posterior::covariance(Index k) const {
  const Matrix root = transposed(model(k, true).factor());
  Matrix result(features(), features());
  for (Index i = 0; i < features(); ++i) {
    checkpoint();
    for (Index j = 0; j <= i; ++j) {
      result(i, j) = result(j, i) = dot(root.row(i), root.row(j), root.columns());
    }
    if (!std::isfinite(result(i, i))) {
      throw NumericalError("the covariance is too large for doubles: rescale X or y");
    }
  }
  return result;
}

Matrix Posterior::draws(Index k, const Rows& normals) const {
  require(normals.columns() == features() + 1, "the number of normal columns",
          "one more than that of features", normals.columns());
  const TargetFit& fit = target(k);
  const auto level_factor =
      fit.levels ? std::optional(fit.levels->factor(fit.levels->fitted.ratio)) : std::nullopt;
  Matrix result(normals.size(), features() + 1);
  std::vector<double> z(features() + 1);
  for (Index draw = 0; draw < normals.size(); ++draw) {
    checkpoint();
    double* w = result.row(draw);
    for (Index i = 0; i <= features(); ++i) z[i] = normals.at(draw, i);
    if (level_factor) {
      add_multiple(std::sqrt(fit.levels->fitted.noise), level_factor->draw(z).data(), w,
                   features() + 1);
    } else {
      const Matrix& basis = fit.spectrum->basis();
      for (Index i = 0; i < basis.rows(); ++i) {
        add_multiple(z[i] * std::sqrt(fit.coordinate_variances[i]), basis.row(i), w, features());
      }
      w[features()] = z[features()] * std::sqrt(fit.level_variance);
    }
    w[features()] = fit.intercept + w[features()] - dot(w, centre_.data(), features());
    add_multiple(1, fit.coefficients.data(), w, features());
  }
  return result;
}

}  // namespace pacbayes
