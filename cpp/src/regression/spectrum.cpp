#include "pacbayes/regression/spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "algebra/band.hpp"
#include "algebra/decompositions.hpp"
#include "pacbayes/base/errors.hpp"
#include "regression/quick_spectrum.hpp"

namespace pacbayes {
namespace {

// The root of the error of X'X along each row of `basis`.
std::vector<double> errors_along(const NormalEquations& equations, const Matrix& basis) {
  std::vector<double> errors(basis.rows());
  for (Index j = 0; j < basis.columns(); ++j) {
    const double root = equations.root_error(j);
    for (Index i = 0; i < basis.rows(); ++i) {
      errors[i] = std::max(errors[i], std::abs(basis(i, j)) * root);
    }
  }
  return errors;
}

Spectrum careful_spectrum(const NormalEquations& equations, std::vector<double> scales,
                          const std::vector<double>& gains) {
  PivotedCholesky cholesky = pivoted_cholesky(equations, gains);
  double least = infinity, greatest = 0;
  for (Index k = 0; k < cholesky.factor.columns(); ++k) {
    const Index feature = cholesky.order[k];
    for (Index i = 0; i < cholesky.rank; ++i) cholesky.factor(i, k) *= gains[feature];
    if (equations(feature, feature).hi == 0) continue;
    least = std::min(least, gains[feature]);
    greatest = std::max(greatest, gains[feature]);
  }
  for (Index t = 0; t < equations.targets(); ++t) {
    const double unit = equations.unit(equations.features() + t);
    for (Index i = 0; i < cholesky.rank; ++i) cholesky.projections(t, i) /= unit;
    cholesky.residuals[t] = cholesky.residuals[t] / unit / unit;
  }
  SingularDecomposition svd =
      singular_decomposition(cholesky.factor, cholesky.projections, greatest > 1e3 * least);
  if (!std::ranges::all_of(svd.values, [](double s) { return s > 0 && std::isfinite(s); })) {
    throw NumericalError("the columns are too small or too large under this prior: rescale them");
  }
  Matrix basis = coefficient_basis(svd.right, cholesky.order, scales);
  std::vector<double> errors = errors_along(equations, basis);
  return {std::move(scales),
          std::move(svd.values),
          svd.projections,
          std::move(cholesky.residuals),
          std::move(errors),
          nullptr,
          Axes{std::move(basis), svd.projections}};
}

// Whether the prior outweighs rounding errors along the null vectors, which can then be refined.
bool null_space_is_settled(const NormalEquations& equations, const Spectrum& spectrum,
                           double ratio) {
  double error = 0;
  for (Index j = 0; j < equations.features(); ++j) {
    const double gain = ratio * spectrum.scales[j] / equations.unit(j);
    error += (equations.error(j) + 1e-31 * equations(j, j).hi) * gain * gain;
  }
  return error < 1e-4;
}

// The posterior's covariance times `gradient`, over the noise variance, and its product with
// `gradient`, which is the step's squared length in the norm of the posterior's precision.
std::pair<std::vector<double>, double> newton_step(const Spectrum& spectrum, double ratio,
                                                   bool with_null_space,
                                                   const std::vector<double>& gradient) {
  const Index features = std::ssize(gradient);
  std::vector<double> step(features);
  const double ridge = 1 / ratio / ratio;
  const double share = spectrum.reduced ? ridge / std::pow(spectrum.singular_values.back(), 2) : 0;
  const bool regular =
      spectrum.rank() == spectrum.directions() || (with_null_space && share > 1e-12);
  if (spectrum.reduced && regular && share < 1e100) {
    const std::vector<Index> free = free_features(spectrum.scales);
    std::vector<double> b(free.size());
    for (Index k = 0; k < std::ssize(b); ++k) b[k] = gradient[free[k]] * spectrum.scales[free[k]];
    spectrum.reduced->solve(ridge, b.data());
    for (Index k = 0; k < std::ssize(b); ++k) step[free[k]] = b[k] * spectrum.scales[free[k]];
    return {step, dot(step.data(), gradient.data(), features)};
  }
  const Matrix& basis = spectrum.basis();
  double size = 0;
  for (Index i = 0; i < (with_null_space ? basis.rows() : spectrum.rank()); ++i) {
    const double root =
        std::hypot(i < spectrum.rank() ? spectrum.singular_values[i] : 0, 1 / ratio);
    const double coordinate = dot(basis.row(i), gradient.data(), features) / root;
    add_multiple(coordinate / root, basis.row(i), step.data(), features);
    size += coordinate * coordinate;
  }
  return {std::move(step), size};
}

}  // namespace

Spectrum decompose(const NormalEquations& equations, std::vector<double> scales,
                   const Execution& execution, bool hurried) {
  require(std::ssize(scales) == equations.features(), "the number of scales", "that of features",
          std::ssize(scales));
  // Each gain takes a column from the equations' units to the prior's.
  std::vector<double> gains;
  double trace = 0;
  for (Index j = 0; j < equations.features(); ++j) {
    gains.push_back(scales[j] / equations.unit(j));
    trace += gains[j] * (gains[j] * equations(j, j).hi);
  }
  if (!std::isfinite(trace)) {
    throw NumericalError("the columns are too large under this prior: rescale them");
  }
  auto quick = quick_spectrum(equations, scales, gains, execution, hurried);
  return quick ? std::move(*quick) : careful_spectrum(equations, std::move(scales), gains);
}

ExtendedVector posterior_mean(const NormalEquations& equations, const Spectrum& spectrum,
                              Index target, double ratio) {
  const Index features = equations.features();
  ExtendedVector w(features);  // in the equations' units, until the end
  if (ratio == 0) return w;
  const bool with_null_space = null_space_is_settled(equations, spectrum, ratio);

  // Iterative refinement from zero. The spectrum is that of a Cholesky factor good to double
  // precision, so a round gains 16 digits less those of the condition number of X, not of X'X.
  std::vector<double> gradient(features);
  double first = 0, previous = 0;
  for (int round = 0; round < 40; ++round) {
    const ExtendedVector residual = equations.residual(target, w);
    for (Index j = 0; j < features; ++j) {
      const double scale = spectrum.scales[j];
      const double pull = scale > 0 ? equations.unit(j) / scale / ratio : 0;
      gradient[j] = (residual[j] - w[j] * pull * pull).hi / equations.unit(j);
    }
    const auto [step, size] = newton_step(spectrum, ratio, with_null_space, gradient);
    if (round > 0 && !(size < previous)) break;
    for (Index j = 0; j < features; ++j) w.set(j, w[j] + step[j] / equations.unit(j));
    if (round == 0) first = size;
    if (round > 0 && size / previous * (size / first) < 1e-56) break;
    previous = size;
  }

  const double target_unit = equations.unit(features + target);
  for (Index j = 0; j < features; ++j) w.set(j, scaled(w[j], equations.unit(j) / target_unit));
  return w;
}

std::vector<double> standardising_scales(const Statistics& statistics, bool centred) {
  std::vector<double> scales;
  for (Index j = 0; j < statistics.features(); ++j) {
    const double square = statistics.cross(j, j, centred).hi;
    scales.push_back(square > 0 ? std::sqrt(statistics.weight().hi) / std::sqrt(square) : 0);
  }
  return scales;
}

}  // namespace pacbayes
