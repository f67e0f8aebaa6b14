#include "kernels/eigen.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

constexpr int slab_vectors = registers / 4;
constexpr Index slab_width = slab_vectors * lanes;

void sweep(const SymmetricSweep& task) {
  const auto [matrix, stride, size, p, q, v, w] = task;
  for (Index i = 0; i < size; ++i) {
    double* row = matrix + i * stride;
    const Vector p_i = broadcast(-p[i]), q_i = broadcast(-q[i]), v_i = broadcast(v[i]);
    Vector sum{};
    Index j = 0;
    for (; j + lanes <= i; j += lanes) {
      const Vector x =
          multiply_add(p_i, load(q + j), multiply_add(q_i, load(p + j), load(row + j)));
      store(row + j, x);
      store(w + j, multiply_add(v_i, x, load(w + j)));
      sum += x * load(v + j);
    }
    double total = sum_of_lanes(sum);
    for (; j < i; ++j) {
      row[j] -= p[i] * q[j] + q[i] * p[j];
      w[j] += v[i] * row[j];
      total += row[j] * v[j];
    }
    row[i] -= 2 * p[i] * q[i];
    w[i] = total + row[i] * v[i];
  }
}

void reflect(const double* v, Index size, double* slab) {
  Vector along[slab_vectors] = {};
  for (Index i = 0; i < size; ++i) {
    PACBAYES_UNROLL
    for (int k = 0; k < slab_vectors; ++k) {
      along[k] = multiply_add(broadcast(v[i]), load(slab + i * slab_width + k * lanes), along[k]);
    }
  }
  // Backwards, since the last rows are still in the cache.
  for (Index i = size - 1; i >= 0; --i) {
    const Vector factor = broadcast(-v[i]);
    PACBAYES_UNROLL
    for (int k = 0; k < slab_vectors; ++k) {
      double* at = slab + i * slab_width + k * lanes;
      store(at, multiply_add(factor, along[k], load(at)));
    }
  }
}

void rotate(const Rotation* rotations, Index count, double* slab) {
  Vector x[slab_vectors];
  PACBAYES_UNROLL
  for (int k = 0; k < slab_vectors; ++k) x[k] = load(slab + k * lanes);
  for (Index i = 0; i < count; ++i, slab += slab_width) {
    const Vector cosine = broadcast(rotations[i].cosine), sine = broadcast(rotations[i].sine);
    PACBAYES_UNROLL
    for (int k = 0; k < slab_vectors; ++k) {
      const Vector y = load(slab + slab_width + k * lanes);
      store(slab + k * lanes, multiply_add(cosine, x[k], sine * y));
      x[k] = multiply_add(-sine, x[k], cosine * y);
    }
  }
  PACBAYES_UNROLL
  for (int k = 0; k < slab_vectors; ++k) store(slab + k * lanes, x[k]);
}

}  // namespace

PACBAYES_DEFINE_KERNELS(EigenKernels, eigen){slab_width, sweep, reflect, rotate};

}  // namespace pacbayes::kernels
