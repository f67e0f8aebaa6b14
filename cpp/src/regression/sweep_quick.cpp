#include "regression/sweep_quick.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace pacbayes {
namespace {

using Vector = std::vector<double>;

constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr double tolerated_error = 1e-11;

// X'X = Q T Q' with T tridiagonal and Q' X'y along the first axis, by Householder reflections.
class Tridiagonal {
 public:
  // `products` is the symmetric matrix of cross-products, the target first.
  explicit Tridiagonal(Matrix products) : mirrors_(std::move(products)) {
    const Index order = mirrors_.rows();
    Vector image(order);
    for (Index k = 0; k + 1 < order; ++k) {
      const Index first = k + 1, size = order - first;
      double* mirror = mirrors_.row(k) + first;
      const double length = std::copysign(std::sqrt(dot(mirror, mirror, size)), mirror[0]);
      if (length != 0) {  // scaled so that the reflection is I - mirror mirror'
        mirror[0] += length;
        const double scale = 1 / std::sqrt(length * mirror[0]);
        for (Index j = 0; j < size; ++j) mirror[j] *= scale;
        reflect_block(mirror, first, image.data());
      }
      coupling_.push_back(-length);
      diagonal_.push_back(mirrors_(first, first));
    }
  }

  // The eigenvalues of X'X, and X'y along each eigenvector. Nothing if the iteration stalls.
  std::optional<std::pair<Vector, Vector>> eigen() const {
    const Index size = std::ssize(diagonal_);
    Vector values = diagonal_, off(coupling_.begin() + 1, coupling_.end()), along(size);
    along[0] = coupling_[0];
    const auto negligible = [&](Index i) {
      return std::abs(off[i]) <= epsilon / 2 * (std::abs(values[i]) + std::abs(values[i + 1]));
    };
    for (Index last = size - 1, steps = 0; last > 0;) {
      Index first = last;
      while (first > 0 && !negligible(first - 1)) --first;
      if (first == last) {
        --last;
      } else if (++steps > 30 * size) {
        return std::nullopt;
      } else {
        qr_step(values, off, along, first, last);
      }
    }
    return std::pair(std::move(values), std::move(along));
  }

  // (X'X + ridge I)^-1 X'y.
  Vector solve(double ridge) const {
    const Index size = std::ssize(diagonal_);
    Vector w(size);
    // Eliminating from the bottom up leaves each unknown a multiple of the one before.
    for (Index i = size - 1; i >= 0; --i) {
      const double below = i + 1 < size ? coupling_[i + 1] * w[i + 1] : 0;
      w[i] = -coupling_[i] / (diagonal_[i] + ridge + below);
    }
    for (Index i = 0; i < size; ++i) w[i] *= i == 0 ? -1 : w[i - 1];
    for (Index k = size - 1; k >= 0; --k) {
      const double* mirror = mirrors_.row(k) + k + 1;
      add_multiple(-dot(mirror, &w[k], size - k), mirror, &w[k], size - k);
    }
    return w;
  }

 private:
  // Reflects the rows and columns from `first` on.
  void reflect_block(const double* mirror, Index first, double* image) {
    const Index size = mirrors_.rows() - first;
    for (Index i = 0; i < size; ++i) image[i] = dot(mirrors_.row(first + i) + first, mirror, size);
    add_multiple(-dot(image, mirror, size) / 2, mirror, image, size);
    for (Index i = 0; i < size; ++i) {
      double* row = mirrors_.row(first + i) + first;
      const double own = mirror[i], own_image = image[i];
      for (Index j = 0; j < size; ++j) row[j] -= own * image[j] + own_image * mirror[j];
    }
  }

  // One implicit QR step with Wilkinson's shift, chasing the bulge from `first` to `last`.
  static void qr_step(Vector& values, Vector& off, Vector& along, Index first, Index last) {
    const double half_gap = (values[last - 1] - values[last]) / 2, link = off[last - 1];
    const double root = std::copysign(std::sqrt(half_gap * half_gap + link * link), half_gap);
    double lead = values[first] - values[last] + link * link / (half_gap + root);
    double bulge = off[first];
    for (Index k = first; k < last; ++k) {
      const double length = std::sqrt(lead * lead + bulge * bulge);
      const double cosine = lead / length, sine = bulge / length;
      if (k > first) off[k - 1] = length;
      const double turn = sine * (values[k + 1] - values[k]) + 2 * cosine * off[k];
      values[k] += sine * turn;
      values[k + 1] -= sine * turn;
      lead = off[k] = cosine * turn - off[k];
      if (k + 1 < last) {
        bulge = sine * off[k + 1];
        off[k + 1] *= cosine;
      }
      const double upper = along[k];
      along[k] = cosine * upper + sine * along[k + 1];
      along[k + 1] = cosine * along[k + 1] - sine * upper;
    }
  }

  Matrix mirrors_;   // row k holds reflection k, to the right of the diagonal
  Vector diagonal_;  // of T
  Vector coupling_;  // the length of X'y, and then the off-diagonal of T
};

bool is_moderate(double value) { return value > 1e-50 && value < 1e50; }

// The cross-products as the prior sees them, the target first, and their relative rounding error.
std::optional<std::pair<Matrix, double>> scaled_products(const Statistics& statistics, Index target,
                                                         const Vector& scales, bool centred) {
  const Index order = statistics.features() + 1;
  const auto column = [&](Index i) { return i == 0 ? statistics.features() + target : i - 1; };
  const auto scale = [&](Index i) { return i == 0 ? 1 : scales[i - 1]; };
  Matrix products(order, order);
  double error = epsilon;
  for (Index i = 0; i < order; ++i) {
    const double square = statistics.cross(column(i), column(i), centred).hi;
    if (!is_moderate(square)) return std::nullopt;
    error = std::max(error, statistics.error(column(i), centred) / square);
    for (Index j = 0; j <= i; ++j) {
      products(i, j) = products(j, i) =
          statistics.cross(column(i), column(j), centred).hi * scale(i) * scale(j);
    }
  }
  return std::pair(std::move(products), error);
}

// A spectrum without its basis, which is all that Evidence reads, and its relative error.
std::optional<std::pair<Spectrum, double>> spectrum_of(const Tridiagonal& reduced, double total,
                                                       double rounding) {
  const auto eigen = reduced.eigen();
  if (!eigen) return std::nullopt;
  const auto& [values, along] = *eigen;
  const auto [least, greatest] = std::ranges::minmax(values);
  Spectrum spectrum;
  spectrum.projections = Matrix(1, std::ssize(values));
  double residual = total, exposure = total;
  for (Index i = 0; i < std::ssize(values); ++i) {
    spectrum.singular_values.push_back(std::sqrt(values[i]));
    const double projection = spectrum.projections(0, i) = along[i] / std::sqrt(values[i]);
    residual -= projection * projection;
    exposure += projection * projection * (greatest / values[i]);
  }
  if (!(least > 0 && residual > 0)) return std::nullopt;
  spectrum.residuals = {residual};
  return std::pair(std::move(spectrum), rounding * std::max(greatest / least, exposure / residual));
}

}  // namespace

std::optional<PrefixFit> quick_fit(const Statistics& statistics, Index target,
                                   const PosteriorOptions& options) {
  const bool centred = options.fit_intercept;
  const Index features = statistics.features();
  const double n_effective = statistics.weight().hi - (centred ? 1 : 0);
  const bool supported = (options.prior == Prior::isotropic || options.prior == Prior::scaled) &&
                         is_moderate(options.prior_variance.value_or(1)) &&
                         is_moderate(options.noise_variance.value_or(1)) && !options.lambda;
  if (!supported || features == 0 ||
      std::min<double>(n_effective, statistics.rows() - 1) <= features) {
    return std::nullopt;
  }
  const Vector scales = options.prior == Prior::scaled ? standardising_scales(statistics, centred)
                                                       : Vector(features, 1.0);
  auto products = scaled_products(statistics, target, scales, centred);
  if (!products) return std::nullopt;
  const double total = products->first(0, 0);
  const Tridiagonal reduced(std::move(products->first));
  const auto spectrum = spectrum_of(reduced, total, products->second);
  if (!spectrum || !(spectrum->second <= tolerated_error)) return std::nullopt;

  const Evidence evidence(spectrum->first, 0, n_effective);
  const Variances variances = evidence.maximise(options.prior_variance, options.noise_variance);
  Vector w =
      variances.prior > 0 ? reduced.solve(variances.noise / variances.prior) : Vector(features);
  DoubleDouble intercept = statistics.mean(features + target);
  for (Index j = 0; j < features; ++j) {
    w[j] *= scales[j];
    intercept -= statistics.mean(j) * w[j];
  }
  return PrefixFit{.n_effective = n_effective,
                   .terms = evidence.terms(variances),
                   .digits = -std::log10(spectrum->second),
                   .noise_variance = variances.noise,
                   .intercept = centred ? intercept.hi : 0,
                   .coefficients = std::move(w)};
}

}  // namespace pacbayes
