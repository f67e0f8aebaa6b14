#include "pacbayes/regression/spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "algebra/decompositions.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

// Turns directions over the listed features, as the prior sees them, into coefficient vectors.
Matrix coefficient_basis(const Matrix& directions, const std::vector<Index>& features,
                         const std::vector<double>& scales) {
  Matrix basis(directions.rows(), std::ssize(scales));
  for (Index i = 0; i < directions.rows(); ++i) {
    for (Index k = 0; k < directions.columns(); ++k) {
      basis(i, features[k]) = directions(i, k) * scales[features[k]];
    }
  }
  return basis;
}

// In doubles, straight from the cross-products. Nothing if that would cost digits.
std::optional<Spectrum> quick_spectrum(const NormalEquations& equations,
                                       const std::vector<double>& scales,
                                       const std::vector<double>& gains,
                                       const Execution& execution) {
  std::vector<Index> features;
  for (Index j = 0; j < equations.features(); ++j) {
    if (gains[j] > 0) features.push_back(j);
  }
  const Index size = std::ssize(features);
  if (size < 8 || size >= equations.rank_limit()) return std::nullopt;
  // The careful way is cheap for few columns, so there it gives way only if little is lost.
  const bool few = size < fewest_lapack_columns;
  const double least_ratio = few ? 1e-2 : 1e-6, margin = few ? 3e13 : 1e9;
  const auto fill_products = [&](Index column, double gain, double* out) {
    for (Index k = 0; k < size; ++k) {
      out[k] = equations(column, features[k]).hi * gain * gains[features[k]];
    }
  };
  Matrix gram(size, size);
  for (Index k = 0; k < size; ++k) fill_products(features[k], gains[features[k]], gram.row(k));
  const auto eigen = eigen_decomposition(std::move(gram), execution);
  if (!eigen || !(eigen->values.front() > least_ratio * eigen->values.back())) return std::nullopt;

  Spectrum spectrum{scales,
                    coefficient_basis(eigen->vectors, features, scales),
                    {},
                    Matrix(equations.targets(), size),
                    {}};
  for (const double value : eigen->values) spectrum.singular_values.push_back(std::sqrt(value));
  std::vector<double> products(size);
  for (Index t = 0; t < equations.targets(); ++t) {
    const Index column = equations.features() + t;
    const double unit = equations.unit(column);
    fill_products(column, 1, products.data());
    DoubleDouble residual = equations(column, column);
    double error = 0;
    for (Index i = 0; i < size; ++i) {
      const double u =
          dot(eigen->vectors.row(i), products.data(), size) / std::sqrt(eigen->values[i]);
      spectrum.projections(t, i) = u / unit;
      residual -= u * u;
      error += 0x1p-52 * u * u * (eigen->values.back() / eigen->values[i]);
    }
    if (residual.hi < margin * error) return std::nullopt;
    spectrum.residuals.push_back(residual.hi / unit / unit);
  }
  return spectrum;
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
  return {std::move(scales), std::move(basis), std::move(svd.values), std::move(svd.projections),
          std::move(cholesky.residuals)};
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

}  // namespace

Spectrum decompose(const NormalEquations& equations, std::vector<double> scales,
                   const Execution& execution) {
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
  if (auto quick = quick_spectrum(equations, scales, gains, execution)) return std::move(*quick);
  return careful_spectrum(equations, std::move(scales), gains);
}

ExtendedVector posterior_mean(const NormalEquations& equations, const Spectrum& spectrum,
                              Index target, double ratio) {
  const Index features = equations.features();
  ExtendedVector w(features);  // in the equations' units, until the end
  if (ratio == 0) return w;
  const Index directions =
      null_space_is_settled(equations, spectrum, ratio) ? spectrum.basis.rows() : spectrum.rank();

  // Iterative refinement from zero. The spectrum is that of a Cholesky factor good to double
  // precision, so a round gains 16 digits less those of the condition number of X, not of X'X.
  std::vector<double> gradient(features), step(features);
  double first = 0, previous = 0;
  for (int round = 0; round < 40; ++round) {
    const ExtendedVector residual = equations.residual(target, w);
    for (Index j = 0; j < features; ++j) {
      const double scale = spectrum.scales[j];
      const double pull = scale > 0 ? equations.unit(j) / scale / ratio : 0;
      gradient[j] = (residual[j] - w[j] * pull * pull).hi / equations.unit(j);
    }
    std::ranges::fill(step, 0.0);
    double size = 0;  // of the step, squared, in the norm of the posterior's precision
    for (Index i = 0; i < directions; ++i) {
      const double root =
          std::hypot(i < spectrum.rank() ? spectrum.singular_values[i] : 0, 1 / ratio);
      const double coordinate = dot(spectrum.basis.row(i), gradient.data(), features) / root;
      add_multiple(coordinate / root, spectrum.basis.row(i), step.data(), features);
      size += coordinate * coordinate;
    }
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
