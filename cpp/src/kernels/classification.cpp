#include "kernels/classification.hpp"

#include "kernels/special.hpp"

namespace pacbayes::kernels {
namespace {

PACBAYES_INLINE bool any(Mask mask) { return sum_of_lanes(mask ? broadcast(1) : Vector{}) > 0; }

// ln(1 + u) for u in [0, 1], as 2 atanh(u / (2 + u)).
PACBAYES_INLINE Vector log_one_plus(Vector u) {
  const Vector ratio = u / (2 + u);
  const Vector square = ratio * ratio;
  Vector series{};
  PACBAYES_UNROLL
  for (int k = 15; k >= 0; --k) series = multiply_add(series, square, broadcast(2.0 / (2 * k + 1)));
  return ratio * series;
}

// ln(1 + exp(-margin)), minus its slope, and its curvature.
struct LogLoss {
  Vector value{}, error{}, curvature{};

  void add(double weight, const LogLoss& other) {
    value += weight * other.value;
    error += weight * other.error;
    curvature += weight * other.curvature;
  }
};

PACBAYES_INLINE LogLoss log_loss_at(Vector margin) {
  // Past this margin a row is treated as if it were at it, so that no curvature underflows.
  const Vector odds = exp(-minimum(absolute(margin), broadcast(200)));
  const Vector likelier = 1 / (1 + odds);
  return {log_one_plus(odds) + maximum(-margin, Vector{}), margin < 0 ? likelier : odds * likelier,
          odds * likelier * likelier};
}

template <class Loss>
PACBAYES_INLINE double sum_log_loss(const Loss& loss_of, const double* scores, const double* labels,
                                    const double* weights, Index size, double* slopes,
                                    double* curvatures) {
  Vector total{};
  for (Index i = 0; i < size; i += lanes) {
    const Vector sign = 2 * load(labels + i) - 1;
    const Vector weight = load(weights + i);
    const LogLoss loss = loss_of(sign * load(scores + i), i);
    total += weight * loss.value;
    store(slopes + i, -weight * sign * loss.error);
    store(curvatures + i, weight * loss.curvature);
  }
  return sum_of_lanes(total);
}

double log_loss(const double* scores, const double* labels, const double* weights, Index size,
                double* slopes, double* curvatures) {
  const auto loss_of = [](Vector margin, Index) { return log_loss_at(margin); };
  return sum_log_loss(loss_of, scores, labels, weights, size, slopes, curvatures);
}

void add_squares(const double* column, double* sums, Index size) {
  for (Index i = 0; i < size; i += lanes) {
    store(sums + i, multiply_add(load(column + i), load(column + i), load(sums + i)));
  }
}

// The error is P(mean + spread Z < L) for a normal Z and a logistic L. Either can be integrated in
// closed form, and the other by the trapezoid rule, which converges geometrically if that variable
// is the narrower of the two.
struct Quadrature {
  static constexpr double spacing = 0.5;
  static constexpr int normal_nodes = 18;
  static constexpr int logistic_nodes = 76;
  double normal[normal_nodes + 1];
  double logistic[logistic_nodes + 1];

  Quadrature() {
    for (int k = 0; k <= normal_nodes; ++k) {
      normal[k] = spacing * normal_density(broadcast(k * spacing))[0];
    }
    for (int k = 0; k <= logistic_nodes; ++k) {
      const double odds = exp(broadcast(-k * spacing))[0];
      logistic[k] = spacing * odds / ((1 + odds) * (1 + odds));
    }
  }

  Vector over_normal(Vector mean, Vector spread) const {
    Vector sum{};
    for (int k = -normal_nodes; k <= normal_nodes; ++k) {
      const Vector u = mean + k * spacing * spread;
      const Vector odds = exp(-absolute(u));
      sum += normal[k < 0 ? -k : k] * (u < 0 ? broadcast(1) : odds) / (1 + odds);
    }
    return sum;
  }

  Vector over_logistic(Vector mean, Vector spread) const {
    // sigmoid(-u) = exp(-u) sigmoid(u) turns a far tail into a near one.
    const Vector variance = spread * spread;
    const Mask far = mean > variance / 2;
    const Vector centre = far ? variance - mean : mean;
    const Vector precision = 1 / spread;
    Vector sum{};
    for (int k = -logistic_nodes; k <= logistic_nodes; ++k) {
      sum += logistic[k < 0 ? -k : k] * normal_tail((centre - k * spacing) * precision);
    }
    return sum * exp(minimum(variance / 2 - mean, Vector{}));
  }

  // The log loss is the mean of max(L - margin, 0), so it has the same two forms.
  LogLoss log_loss(Vector mean, Vector spread) const {
    const Mask wide = spread > 1;
    LogLoss narrow, broad;
    for (int k = -normal_nodes; k <= normal_nodes && any(~wide); ++k) {
      narrow.add(normal[k < 0 ? -k : k], log_loss_at(mean + k * spacing * spread));
    }
    if (!any(wide)) return narrow;
    const Vector precision = 1 / maximum(spread, broadcast(1));
    for (int k = -logistic_nodes; k <= logistic_nodes; ++k) {
      const Vector gap = mean - k * spacing;
      // The limit keeps the curvature from underflowing.
      const Vector z = maximum(minimum(gap * precision, broadcast(20)), broadcast(-20));
      const auto [tail, density] = kernels::normal(z);
      broad.add(logistic[k < 0 ? -k : k],
                {spread * density - gap * tail, tail, density * precision});
    }
    return {wide ? broad.value : narrow.value, wide ? broad.error : narrow.error,
            wide ? broad.curvature : narrow.curvature};
  }
};

double expected_log_loss(const double* means, const double* variances, const double* labels,
                         const double* weights, Index size, double* slopes, double* curvatures) {
  static const Quadrature rule;
  const auto loss_of = [&](Vector margin, Index i) {
    return rule.log_loss(margin, square_root(load(variances + i)));
  };
  return sum_log_loss(loss_of, means, labels, weights, size, slopes, curvatures);
}

void logistic_error(const double* means, const double* variances, Index size, double* errors) {
  static const Quadrature rule;
  const Vector one = broadcast(1);
  for (Index i = 0; i < size; i += lanes) {
    const Vector mean = load(means + i);
    const Vector distance = absolute(mean);
    const Vector spread = square_root(load(variances + i));
    const Mask wide = spread > 1;
    Vector error{};
    if (any(~wide)) error = rule.over_normal(distance, spread);
    if (any(wide)) error = wide ? rule.over_logistic(distance, maximum(spread, one)) : error;
    error = mean == 0 ? one / 2 : minimum(error, one / 2);
    store(errors + i, mean < 0 ? 1 - error : error);
  }
}

double margin_error(const double* margins, Index count, double scale) {
  Vector total{};
  Index i = 0;
  for (; i + lanes <= count; i += lanes) total += normal_tail(scale * load(margins + i));
  const Vector last = normal_tail(scale * load_first(margins + i, count - i));
  double sum = sum_of_lanes(total);
  for (Index lane = 0; lane < count - i; ++lane) sum += last[lane];
  return sum;
}

}  // namespace

PACBAYES_DEFINE_KERNELS(ClassificationKernels, classification){
    log_loss, expected_log_loss, add_squares, logistic_error, margin_error};

}  // namespace pacbayes::kernels
