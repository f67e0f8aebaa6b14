#include "kernels/eigen.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

constexpr int slab_vectors = registers / 4;
constexpr Index slab_width = slab_vectors * lanes;

// Sweeps `count` rows from `first` together, so that they share the loads of the vectors.
template <int count>
PACBAYES_INLINE void sweep_rows(const SymmetricSweep& task, Index first) {
  const auto [matrix, stride, size, p, q, v, w] = task;
  double* rows = matrix + first * stride;
  Vector p_i[count], q_i[count], v_i[count], sums[count] = {};
  PACBAYES_UNROLL
  for (int r = 0; r < count; ++r) {
    p_i[r] = broadcast(-p[first + r]);
    q_i[r] = broadcast(-q[first + r]);
    v_i[r] = broadcast(v[first + r]);
  }
  Index j = 0;
  for (; j + lanes <= first; j += lanes) {
    const Vector p_j = load(p + j), q_j = load(q + j), v_j = load(v + j);
    Vector w_j = load(w + j);
    PACBAYES_UNROLL
    for (int r = 0; r < count; ++r) {
      double* at = rows + r * stride + j;
      const Vector x = multiply_add(p_i[r], q_j, multiply_add(q_i[r], p_j, load(at)));
      store(at, x);
      w_j = multiply_add(v_i[r], x, w_j);
      sums[r] = multiply_add(x, v_j, sums[r]);
    }
    store(w + j, w_j);
  }
  PACBAYES_UNROLL
  for (int r = 0; r < count; ++r) {
    const Index i = first + r;
    double *row = rows + r * stride, total = sum_of_lanes(sums[r]);
    for (Index k = j; k < i; ++k) {
      row[k] -= p[i] * q[k] + q[i] * p[k];
      w[k] += v[i] * row[k];
      total += row[k] * v[k];
    }
    row[i] -= 2 * p[i] * q[i];
    w[i] += total + row[i] * v[i];
  }
}

// Sweeps go up and down in turn, so that each starts on the rows that are still in the cache.
void sweep(const SymmetricSweep& task) {
  constexpr int together = 4;
  const Index groups = task.size / together;
  for (Index i = 0; i < task.size; ++i) task.w[i] = 0;
  for (Index group = 0; group < groups; ++group) {
    sweep_rows<together>(task, together * (task.size % 2 == 0 ? group : groups - 1 - group));
  }
  for (Index i = groups * together; i < task.size; ++i) sweep_rows<1>(task, i);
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
