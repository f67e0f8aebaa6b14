#include "kernels/losses.hpp"

#include "kernels/special.hpp"

namespace pacbayes::kernels {
namespace {

// A spread of zero would give 0 / 0. Next to a loss's own unit this one is as good as zero.
constexpr double least_spread = 1e-100;
// The normal distribution has no mass that doubles can see past this many standard deviations.
constexpr double widest_score = 40;
// Past this many widths of the range, the closed forms of a clipped Gaussian cancel badly.
constexpr double widest_exact_spread = 1e3;

PACBAYES_INLINE Vector clamp(Vector x, double low, double high) {
  return minimum(maximum(x, broadcast(low)), broadcast(high));
}

PACBAYES_INLINE Vector spread_at(const LossTask& task, Index i, double unit) {
  return maximum(square_root(load(task.variance + i)) / unit, broadcast(least_spread));
}

PACBAYES_INLINE Vector score(Vector distance, Vector spread) {
  return clamp(distance / spread, -widest_score, widest_score);
}

// Row i's Gaussian prediction f = mean + spread * z, in units where the range is [0, 1].
struct ClippedGaussian {
  PACBAYES_INLINE ClippedGaussian(const LossTask& task, Index i)
      : mean((load(task.mean + i) - task.low) / (task.high - task.low)),
        spread(spread_at(task, i, task.high - task.low)) {
    const Vector a = score(-mean, spread), b = score(1 - mean, spread);
    const Normal lower = normal(-a), upper = normal(b);
    below = lower.tail;
    above = upper.tail;
    inside = maximum(1 - below - above, Vector{});
    z_inside = lower.density - upper.density;
    z2_inside = inside + a * lower.density - b * upper.density;
  }

  Vector mean, spread;
  Vector below{}, above{}, inside{};  // the probabilities of f < 0, f > 1 and the rest
  Vector z_inside{}, z2_inside{};     // the means of z and z^2, each times [0 <= f <= 1]
};

void gaussian_squared_errors(const LossTask& task) {
  const double width = task.high - task.low;
  for (Index i = 0; i < task.size; i += lanes) {
    const ClippedGaussian f(task, i);
    const Vector y = (load(task.target + i) - task.low) / width;
    const Vector error = f.mean - y, at_low = y * y, at_high = (1 - y) * (1 - y);
    const Vector error_inside = error * f.inside + f.spread * f.z_inside;
    const Vector error_z_inside = error * f.z_inside + f.spread * f.z2_inside;
    const Vector exact = maximum(error * error_inside + f.spread * error_z_inside, Vector{});
    const Vector most = f.inside * maximum(at_low, at_high);
    const Vector interior = f.spread > widest_exact_spread ? most : minimum(most, exact);
    store(task.value + i, clamp(f.below * at_low + f.above * at_high + interior, 0, 1));
    store(task.by_mean + i, 2 * error_inside / width);
    store(task.by_variance + i, 2 * error_z_inside / f.spread / width / width);
  }
}

void gaussian_misses(const LossTask& task) {
  const double unit = task.tolerance;
  for (Index i = 0; i < task.size; i += lanes) {
    const Vector error = (load(task.mean + i) - load(task.target + i)) / unit;
    const Vector spread = spread_at(task, i, unit);
    const Vector a = score(1 - error, spread), b = score(1 + error, spread);
    const Normal over = normal(a), under = normal(b);
    store(task.value + i, minimum(over.tail + under.tail, broadcast(1)));
    store(task.by_mean + i, (over.density - under.density) / spread / unit);
    store(task.by_variance + i,
          (a * over.density + b * under.density) / (spread * spread) / unit / unit);
  }
}

void gaussian_wrong_signs(const LossTask& task) {
  for (Index i = 0; i < task.size; i += lanes) {
    const Vector mean = load(task.mean + i), label = load(task.target + i), sign = 2 * label - 1;
    const Vector spread = spread_at(task, i, 1), margin = score(sign * mean, spread);
    const auto [tail, density] = normal(margin);
    const Vector wrong_for_sure = mean > 0 ? 1 - label : label;
    store(task.value + i, spread > least_spread ? tail : wrong_for_sure);
    store(task.by_mean + i, -sign * density / spread);
    store(task.by_variance + i, margin * density / (spread * spread));
  }
}

void gaussian_means(const LossTask& task) {
  for (Index i = 0; i < task.size; i += lanes) {
    const ClippedGaussian f(task, i);
    const Vector exact = maximum(f.mean * f.inside + f.spread * f.z_inside, Vector{});
    const Vector mean = f.above + minimum(f.inside, exact);
    store(task.value + i, clamp(task.low + (task.high - task.low) * mean, task.low, task.high));
  }
}

void add_moments(const Directions& shared, const double* shifts, const double* variances,
                 double* mean, double* variance) {
  const Directions rows = shared;  // A copy, which the stores below cannot be taken to change.
  for (Index j = 0; j < rows.count; ++j) {
    const double* column = rows.columns + j * rows.stride;
    const Vector shift = broadcast(shifts[j]), own_variance = broadcast(variances[j]);
    for (Index i = 0; i < rows.padded_size; i += lanes) {
      const Vector value = load(column + i);
      store(mean + i, multiply_add(value, shift, load(mean + i)));
      store(variance + i, multiply_add(value * value, own_variance, load(variance + i)));
    }
  }
}

void add_slopes(const Directions& rows, const double* by_mean, const double* by_variance,
                double* by_shift, double* by_square) {
  for (Index j = 0; j < rows.count; ++j) {
    const double* column = rows.columns + j * rows.stride;
    Vector first{}, second{};
    for (Index i = 0; i < rows.padded_size; i += lanes) {
      const Vector value = load(column + i);
      first = multiply_add(value, load(by_mean + i), first);
      second = multiply_add(value * value, load(by_variance + i), second);
    }
    by_shift[j] += sum_of_lanes(first);
    by_square[j] += sum_of_lanes(second);
  }
}

PACBAYES_INLINE Vector load_up_to(const double* values, Index i, Index size) {
  return i + lanes <= size ? load(values + i) : load_first(values + i, size - i);
}

bool all_within(const double* values, Index size, double low, double high) {
  Index inside = 0;
  for (Index i = 0; i < size; ++i) inside += Index{values[i] >= low} & Index{values[i] <= high};
  return inside == size;
}

double sum(const double* values, Index size) {
  Vector total{};
  for (Index i = 0; i < size; i += lanes) total += load_up_to(values, i, size);
  return sum_of_lanes(total);
}

double log_product(const double* losses, Index size, double bet) {
  // This many factors of at least 0.001 cannot underflow, so they share one logarithm.
  constexpr Index run = 96;
  double total = 0;
  for (Index begin = 0; begin < size; begin += run) {
    Vector products = broadcast(1);
    for (Index i = begin; i < size && i < begin + run; i += lanes) {
      products *= 1 - bet * load_up_to(losses, i, size);
    }
    double product = 1;
    for (int lane = 0; lane < lanes; ++lane) product *= products[lane];
    total += __builtin_log(product);
  }
  return total;
}

}  // namespace

PACBAYES_DEFINE_KERNELS(LossKernels, losses){gaussian_squared_errors,
                                             gaussian_wrong_signs,
                                             gaussian_misses,
                                             gaussian_means,
                                             add_moments,
                                             add_slopes,
                                             all_within,
                                             sum,
                                             log_product};

}  // namespace pacbayes::kernels
