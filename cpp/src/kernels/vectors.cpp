#include "kernels/vectors.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

double dot(const double* x, const double* y, Index size) {
  constexpr int chains = 4;
  Vector sums[chains] = {};
  Index i = 0;
  for (; i + chains * lanes <= size; i += chains * lanes) {
    PACBAYES_UNROLL
    for (int k = 0; k < chains; ++k) {
      sums[k] = multiply_add(load(x + i + k * lanes), load(y + i + k * lanes), sums[k]);
    }
  }
  for (; i + lanes <= size; i += lanes) sums[0] = multiply_add(load(x + i), load(y + i), sums[0]);
  sums[1] = multiply_add(load_first(x + i, size - i), load_first(y + i, size - i), sums[1]);
  return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

void add_multiple(double factor, const double* x, double* y, Index size) {
  const Vector a = broadcast(factor);
  Index i = 0;
  for (; i + lanes <= size; i += lanes) store(y + i, multiply_add(a, load(x + i), load(y + i)));
  const Index rest = size - i;
  store_first(y + i, multiply_add(a, load_first(x + i, rest), load_first(y + i, rest)), rest);
}

template <class Term>
PACBAYES_INLINE void add_terms(const Term& term, const double* x_hi, const double* x_lo,
                               double* y_hi, double* y_lo, Index size) {
  Index i = 0;
  for (; i + lanes <= size; i += lanes) {
    const Extended sum =
        add({load(y_hi + i), load(y_lo + i)}, term(Extended{load(x_hi + i), load(x_lo + i)}));
    store(y_hi + i, sum.hi);
    store(y_lo + i, sum.lo);
  }
  const Index rest = size - i;
  if (rest == 0) return;
  const Extended sum = add({load_first(y_hi + i, rest), load_first(y_lo + i, rest)},
                           term(Extended{load_first(x_hi + i, rest), load_first(x_lo + i, rest)}));
  store_first(y_hi + i, sum.hi, rest);
  store_first(y_lo + i, sum.lo, rest);
}

void add_extended(const double* x_hi, const double* x_lo, double* y_hi, double* y_lo, Index size) {
  add_terms([](Extended x) { return x; }, x_hi, x_lo, y_hi, y_lo, size);
}

PACBAYES_INLINE Extended times(Extended a, Extended x) {
  const Extended product = exact_product(a.hi, x.hi);
  return {product.hi, multiply_add(a.hi, x.lo, multiply_add(a.lo, x.hi, product.lo))};
}

void add_multiple_extended(double factor_hi, double factor_lo, const double* x_hi,
                           const double* x_lo, double* y_hi, double* y_lo, Index size) {
  const Extended a{broadcast(factor_hi), broadcast(factor_lo)};
  add_terms([a](Extended x) { return times(a, x); }, x_hi, x_lo, y_hi, y_lo, size);
}

void dot_extended(const double* x_hi, const double* x_lo, const double* y_hi, const double* y_lo,
                  Index size, double* out_hi, double* out_lo) {
  constexpr int chains = 4;
  Extended sums[chains] = {};
  Index i = 0;
  for (; i + chains * lanes <= size; i += chains * lanes) {
    PACBAYES_UNROLL
    for (int k = 0; k < chains; ++k) {
      const Index at = i + k * lanes;
      sums[k] = add(sums[k],
                    times({load(x_hi + at), load(x_lo + at)}, {load(y_hi + at), load(y_lo + at)}));
    }
  }
  Extended sum = add(add(sums[0], sums[1]), add(sums[2], sums[3]));
  for (; i < size; i += lanes) {
    const auto rest = [&](const double* x) {
      return size - i < lanes ? load_first(x + i, size - i) : load(x + i);
    };
    sum = add(sum, times({rest(x_hi), rest(x_lo)}, {rest(y_hi), rest(y_lo)}));
  }
  PACBAYES_UNROLL
  for (int by = lanes / 2; by > 0; by /= 2)
    sum = add(sum, {rotated(sum.hi, by), rotated(sum.lo, by)});
  *out_hi = sum.hi[0];
  *out_lo = sum.lo[0];
}

}  // namespace

PACBAYES_DEFINE_KERNELS(VectorKernels, vectors){dot, add_multiple, add_extended,
                                                add_multiple_extended, dot_extended};

}  // namespace pacbayes::kernels
