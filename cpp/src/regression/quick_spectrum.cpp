#include "regression/quick_spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "algebra/band.hpp"
#include "algebra/decompositions.hpp"

namespace pacbayes {
namespace {

// LAPACK finds eigenvectors sooner from here on. Its threads go on spinning after the call, and
// halve the speed of the next pass over the rows.
constexpr Index widest_own_reduction = 1536;

// X'X and X'y of the features with a positive scale, as the prior sees them.
struct ScaledProducts {
  std::vector<double> triangle;  // the lower one, with its rows end to end
  Matrix targets;                // one a row, in the equations' units
};

Matrix eigenvectors(const ScaledProducts& products, const Execution& execution) {
  const Index size = products.targets.columns();
  Matrix gram(size, size);
  for (Index i = 0; i < size; ++i) {
    std::copy_n(&products.triangle[triangle_size(i)], i + 1, gram.row(i));
  }
  mirror_lower(gram, execution);
  auto eigen = size > widest_own_reduction ? lapack_eigen(gram) : std::nullopt;
  return eigen ? std::move(eigen->vectors) : eigen_decomposition(gram, execution).vectors;
}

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
    const double least_ratio = !few ? least_quick_ratio : hurried ? 1e-4 : 1e-2;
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
        const double u = coordinates_(t, i) / spectrum_.singular_values[i - nullity];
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
    spectrum_.axes = lazy_axes(nullity, execution);
    return std::move(spectrum_);
  }

 private:
  bool diagonalise(const Execution& execution) {
    const Index size = std::ssize(features_);
    double largest = 0;
    products_->triangle.reserve(triangle_size(size));
    for (const Index i : features_) {
      for (auto j = features_.begin(); j != features_.end() && *j <= i; ++j) {
        products_->triangle.push_back(equations_(i, *j).hi * gains_[i] * gains_[*j]);
      }
      largest = std::max(largest, products_->triangle.back());
    }
    if (!std::isnormal(largest)) return false;
    coordinates_ = Matrix(equations_.targets(), size);
    for (Index t = 0; t < coordinates_.rows(); ++t) {
      for (Index k = 0; k < size; ++k) {
        coordinates_(t, k) =
            equations_(equations_.features() + t, features_[k]).hi * gains_[features_[k]];
      }
    }
    products_->targets = coordinates_;
    spectrum_.reduced = std::make_shared<const Band>(products_->triangle, size, execution);
    values_ = spectrum_.reduced->eigenvalues(coordinates_).value_or(std::vector<double>());
    return !values_.empty();
  }

  Lazy<Axes> lazy_axes(Index nullity, const Execution& execution) const {
    std::vector<double> units(equations_.targets());
    for (Index t = 0; t < std::ssize(units); ++t)
      units[t] = equations_.unit(equations_.features() + t);
    return Lazy<Axes>([products = products_, features = features_, scales = scales_,
                       values = spectrum_.singular_values, units, nullity, execution] {
      const Matrix vectors = eigenvectors(*products, execution);
      Matrix projections(std::ssize(units), std::ssize(values));
      for (Index t = 0; t < projections.rows(); ++t) {
        for (Index i = 0; i < projections.columns(); ++i) {
          projections(t, i) =
              dot(vectors.row(nullity + i), products->targets.row(t), vectors.columns()) /
              values[i] / units[t];
        }
      }
      return Axes{coefficient_basis(vectors, features, scales, nullity), std::move(projections)};
    });
  }

  // Whether the least eigenvalues come of exact dependence, such as that of a category's levels.
  // Doubles cannot tell, so an arbitrary mixture of their vectors is tried in double-double.
  bool is_null_space(Index nullity) {
    const Index size = std::ssize(features_);
    const double largest = values_.back();
    if (!(values_[nullity - 1] < 1e-13 * largest)) return false;
    std::vector<double> mixture(size);
    // Each round keeps the null vectors, and at most 1e-5 of any other.
    for (Index k = 0; k < size; ++k) mixture[k] = std::sin(1.0 + static_cast<double>(k * k));
    for (int round = 0; round < 4; ++round) {
      for (double& entry : mixture) entry *= 1e-11 * largest;
      spectrum_.reduced->solve(1e-11 * largest, mixture.data());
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
  std::shared_ptr<ScaledProducts> products_ = std::make_shared<ScaledProducts>();
  Matrix coordinates_;  // each target's X'y along the eigenvectors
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
