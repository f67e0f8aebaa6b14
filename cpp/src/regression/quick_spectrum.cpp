#include "regression/quick_spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "algebra/decompositions.hpp"
#include "pacbayes/algebra/tridiagonal.hpp"

namespace pacbayes {
namespace {

// LAPACK's blocked reduction is quicker from here on, eigenvectors and all. Its threads go on
// spinning after the call, and halve the speed of the next pass over the rows.
constexpr Index widest_own_reduction = 1536;

class QuickSpectrum {
 public:
  QuickSpectrum(const NormalEquations& equations, const std::vector<double>& scales,
                const std::vector<double>& gains)
      : equations_(equations), scales_(scales), gains_(gains), features_(free_features(scales)) {}

  std::optional<Spectrum> compute(const Execution& execution, bool hurried) {
    const Index size = std::ssize(features_);
    if (size < (hurried ? 1 : 8) || size >= equations_.rank_limit()) return std::nullopt;
    // The careful way is cheap for few columns, so there it gives way only if little is lost.
    const bool few = size < fewest_lapack_columns;
    const double least_ratio = !few ? 1e-6 : hurried ? 1e-4 : 1e-2;
    const double margin = !few ? 1e9 : hurried ? 1e11 : 3e13;
    if (!diagonalise(execution)) return std::nullopt;
    const double largest = values_.back();
    const Index nullity =
        std::ranges::upper_bound(values_, least_ratio * largest) - values_.begin();
    if (nullity > 0 && (few || !is_null_space(nullity))) return std::nullopt;

    spectrum_.scales = scales_;
    spectrum_.projections = Matrix(equations_.targets(), size - nullity);
    for (Index i = nullity; i < size; ++i)
      spectrum_.singular_values.push_back(std::sqrt(values_[i]));
    for (Index t = 0; t < equations_.targets(); ++t) {
      const Index column = equations_.features() + t;
      const double unit = equations_.unit(column);
      DoubleDouble residual = equations_(column, column);
      double error = 0;
      for (Index i = nullity; i < size; ++i) {
        const double u = products_(t, i) / spectrum_.singular_values[i - nullity];
        spectrum_.projections(t, i - nullity) = u / unit;
        residual -= u * u;
        error += 0x1p-52 * u * u * (largest / values_[i]);
      }
      if (residual.hi < margin * error) return std::nullopt;
      spectrum_.residuals.push_back(residual.hi / unit / unit);
    }
    // A direction is taken to draw evenly on the columns, whose errors are independent.
    double error = 0;
    for (const Index j : features_)
      error = std::hypot(error, scales_[j] * equations_.root_error(j));
    spectrum_.direction_errors.assign(size - nullity, error / std::sqrt(size));
    spectrum_.direction_errors.resize(size, null_error_);
    spectrum_.basis =
        Lazy<Matrix>([vectors = std::move(vectors_), features = features_, scales = scales_,
                      nullity] { return coefficient_basis(vectors(), features, scales, nullity); });
    return std::move(spectrum_);
  }

 private:
  bool diagonalise(const Execution& execution) {
    const Index size = std::ssize(features_);
    const auto fill_products = [&](Index column, double gain, double* out) {
      for (Index k = 0; k < size; ++k) {
        out[k] = equations_(column, features_[k]).hi * gain * gains_[features_[k]];
      }
    };
    Matrix gram(size, size);
    double largest = 0;
    for (Index k = 0; k < size; ++k) {
      fill_products(features_[k], gains_[features_[k]], gram.row(k));
      largest = std::max(largest, gram(k, k));
    }
    if (!std::isnormal(largest)) return false;
    products_ = Matrix(equations_.targets(), size);
    for (Index t = 0; t < products_.rows(); ++t) {
      fill_products(equations_.features() + t, 1, products_.row(t));
    }
    if (auto eigen = size > widest_own_reduction ? lapack_eigen(gram) : std::nullopt) {
      for (Index t = 0; t < products_.rows(); ++t) {
        const std::vector<double> row(products_.row(t), products_.row(t) + size);
        for (Index i = 0; i < size; ++i)
          products_(t, i) = dot(eigen->vectors.row(i), row.data(), size);
      }
      values_ = std::move(eigen->values);
      vectors_ = std::move(eigen->vectors);
      return true;
    }
    const auto reduced = spectrum_.reduced = std::make_shared<const Tridiagonal>(gram);
    vectors_ = Lazy<Matrix>([reduced, execution] { return reduced->eigenvectors(execution); });
    values_ = reduced->eigenvalues(products_).value_or(std::vector<double>());
    return !values_.empty();
  }

  // Whether the least eigenvalues come of exact dependence, such as that of a category's levels.
  // Doubles cannot tell, so an arbitrary mixture of their vectors is tried in double-double.
  bool is_null_space(Index nullity) {
    const Index size = std::ssize(features_);
    const double largest = values_.back();
    if (!(values_[nullity - 1] < 1e-13 * largest)) return false;
    std::vector<double> mixture(size);
    if (spectrum_.reduced) {
      // Each round keeps the null vectors, and at most 1e-5 of any other.
      for (Index k = 0; k < size; ++k) mixture[k] = std::sin(1.0 + static_cast<double>(k * k));
      for (int round = 0; round < 4; ++round) {
        for (double& entry : mixture) entry *= 1e-11 * largest;
        spectrum_.reduced->solve(1e-11 * largest, mixture.data());
      }
    } else {
      for (Index i = 0; i < nullity; ++i) add_multiple(1, vectors_().row(i), mixture.data(), size);
    }
    const double length = std::sqrt(dot(mixture.data(), mixture.data(), size));
    ExtendedVector w(equations_.features());
    for (Index k = 0; k < size; ++k) {
      const Index j = features_[k];
      w.hi[j] = mixture[k] / length * gains_[j];
      null_error_ =
          std::hypot(null_error_, mixture[k] / length * scales_[j] * equations_.root_error(j));
    }
    const ExtendedVector residual = equations_.residual(0, w);
    DoubleDouble square;
    for (const Index j : features_)
      square += w[j] * (equations_(equations_.features(), j) - residual[j]);
    // The second term is what the rounding of the mixture itself adds.
    return square.hi <=
           32 * null_error_ * null_error_ + 1e-28 * largest * (largest / values_[nullity]);
  }

  const NormalEquations& equations_;
  const std::vector<double>& scales_;
  const std::vector<double>& gains_;
  std::vector<Index> features_;
  std::vector<double> values_;  // the eigenvalues, increasing
  Lazy<Matrix> vectors_;
  Matrix products_;  // each target's X'y along the eigenvectors
  double null_error_ = 0;
  Spectrum spectrum_;
};

}  // namespace

Matrix coefficient_basis(const Matrix& directions, const std::vector<Index>& features,
                         const std::vector<double>& scales, Index nullity) {
  Matrix basis(directions.rows(), std::ssize(scales));
  for (Index i = 0; i < directions.rows(); ++i) {
    const double* direction = directions.row((i + nullity) % directions.rows());
    for (Index k = 0; k < directions.columns(); ++k) {
      basis(i, features[k]) = direction[k] * scales[features[k]];
    }
  }
  return basis;
}

std::vector<Index> free_features(const std::vector<double>& scales) {
  std::vector<Index> features;
  for (Index j = 0; j < std::ssize(scales); ++j) {
    if (scales[j] > 0) features.push_back(j);
  }
  return features;
}

std::optional<Spectrum> quick_spectrum(const NormalEquations& equations,
                                       const std::vector<double>& scales,
                                       const std::vector<double>& gains, const Execution& execution,
                                       bool hurried) {
  return QuickSpectrum(equations, scales, gains).compute(execution, hurried);
}

}  // namespace pacbayes
