// The nodes of a level lie side by side. Going down doubles their number: those that leave the
// column out are the nodes themselves, and those that take it are appended. Going up folds the
// second half back into the first. Near the root a vector has spare lanes, whose values are unused.

#include "kernels/subsets.hpp"

#include "kernels/simd.hpp"
#include "kernels/special.hpp"

namespace pacbayes::kernels {
namespace {

constexpr Index most_rows = Subtree::most_levels + 1;
constexpr Index padding = 8;
// Weights stop at exp of this, so that no node's total is zero.
constexpr double least_log_weight = -230;

PACBAYES_INLINE Extended operator+(Extended a, Extended b) { return add(a, b); }
PACBAYES_INLINE Extended operator-(Extended a, Extended b) { return add(a, {-b.hi, -b.lo}); }
PACBAYES_INLINE Extended operator+(Extended a, Vector b) { return add(a, {b, Vector{}}); }

PACBAYES_INLINE Extended operator*(Extended a, Vector b) {
  const Extended product = exact_product(a.hi, b);
  return {product.hi, multiply_add(a.lo, b, product.lo)};
}

PACBAYES_INLINE Extended operator*(Extended a, Extended b) {
  const Extended product = a * b.hi;
  return {product.hi, multiply_add(a.hi, b.lo, product.lo)};
}

PACBAYES_INLINE Vector rounded(Vector a) { return a; }
PACBAYES_INLINE Vector rounded(Extended a) { return a.hi; }

PACBAYES_INLINE Vector only_where(Mask mask, Vector a) { return mask ? a : Vector{}; }
PACBAYES_INLINE Extended only_where(Mask mask, Extended a) {
  return {only_where(mask, a.hi), only_where(mask, a.lo)};
}

PACBAYES_INLINE Vector reciprocal(Vector a) { return 1 / a; }
PACBAYES_INLINE Extended reciprocal(Extended a) {
  const Vector guess = 1 / a.hi;
  return exact_sum(guess, -guess * (a * guess + broadcast(-1)).hi);
}

// For positive, normal x: x = 2^e f with f near 1, and ln f = 2 atanh((f - 1) / (f + 1)).
PACBAYES_INLINE Vector logarithm(Vector x) {
  using Bits = unsigned long long __attribute__((vector_size(sizeof(Vector))));
  constexpr unsigned long long one = 0x3ffULL << 52;
  constexpr unsigned long long root_half = 0x3fe6a09e667f3bcd;
  const Bits bits = __builtin_bit_cast(Bits, x);
  const Bits biased = (bits + (one - root_half)) >> 52;
  const Vector exponent = __builtin_bit_cast(Vector, biased | (0x433ULL << 52)) - (0x1p52 + 1023);
  const Vector fraction = __builtin_bit_cast(Vector, bits - (biased << 52) + one);
  const Vector ratio = (fraction - 1) / (fraction + 1);
  Vector series{};
  PACBAYES_UNROLL
  for (int power = 21; power > 0; power -= 2) {
    series = multiply_add(series, ratio * ratio, broadcast(2.0 / power));
  }
  return multiply_add(exponent, broadcast(0.693147180559945309417), ratio * series);
}

template <class Real>
constexpr bool is_extended = sizeof(Real) > sizeof(Vector);

// Some numbers for each node.
template <class Real>
struct Table {
  PACBAYES_INLINE Real get(Index entry, Index node) const {
    const double* place = at(entry) + node;
    if constexpr (is_extended<Real>) {
      return {load(place), load(place + stride)};
    } else {
      return load(place);
    }
  }

  PACBAYES_INLINE void set(Index entry, Index node, Real value) const {
    store(at(entry) + node, rounded(value));
    if constexpr (is_extended<Real>) store(at(entry) + stride + node, value.lo);
  }

  // The root's number, from or to one place in a pair of arrays.
  void fill(Index entry, const double* const* parts, Index place) const {
    store(at(entry), broadcast(parts[0][place]));
    if constexpr (is_extended<Real>) store(at(entry) + stride, broadcast(parts[1][place]));
  }
  void read(Index entry, double* const* parts, Index place) const {
    parts[0][place] = at(entry)[0];
    if constexpr (is_extended<Real>) parts[1][place] = at(entry)[stride];
  }

  PACBAYES_INLINE double* at(Index entry) const {
    return values + entry * stride * (is_extended<Real> ? 2 : 1);
  }

  double* values;
  Index stride;
};

template <class Real>
class SubtreeWalk {
 public:
  explicit SubtreeWalk(const Subtree& tree) : tree_(tree), free_(tree.workspace) {
    for (Index row = 0; row <= tree.levels; ++row) {
      matrix_[row] = allot<Real>(row, row + 1);
      moments_[row] = allot<Real>(row, row > 0 ? row + 1 : 0);
      plain_[row] = allot<Vector>(row, 2);
    }
  }

  void run(SubtreeSummary& out) {
    Index place = 0;
    for (Index row = 0; row <= tree_.levels; ++row) {
      for (Index j = 0; j <= row; ++j) matrix_[row].fill(j, tree_.matrix, place++);
      if (row > 0) plain_[row].set(noise_level, 0, broadcast(tree_.noise_levels[row - 1]));
    }
    plain_[0].set(penalties, 0, Vector{});
    plain_[0].set(spare_rank, 0, broadcast(tree_.spare_rank));
    descend<Subtree::most_levels>(out);

    place = 0;
    for (Index row = 1; row <= tree_.levels; ++row) {
      out.inclusion[row - 1] = plain_[row].at(inclusion)[0];
      moments_[row].read(0, out.mean, row - 1);
      for (Index j = 1; j <= row; ++j) moments_[row].read(j, out.covariance, place++);
    }
    out.total = plain_[0].at(weight)[0];
    out.noise = plain_[0].at(noise)[0];
  }

 private:
  // The entries of plain_[0] on the way down and on the way up, and those of the other rows.
  enum : Index {
    penalties = 0,
    spare_rank = 1,
    weight = 0,
    noise = 1,
    noise_level = 0,
    inclusion = 1
  };

  Index nodes(Index row) const { return Index{1} << (tree_.levels - row); }

  template <class Number>
  Table<Number> allot(Index row, Index entries) {
    const Table<Number> table{free_, (nodes(row) + 2 * padding - 1) / padding * padding};
    free_ = table.at(entries);
    return table;
  }

  template <Index Row>
  void descend(SubtreeSummary& out) {
    if constexpr (Row == 0) {
      weigh_leaves(out);
    } else if (Row > tree_.levels) {
      descend<Row - 1>(out);
    } else {
      for (Index node = 0; node < nodes(Row); node += lanes) eliminate<Row>(node);
      descend<Row - 1>(out);
      for (Index node = 0; node < nodes(Row); node += lanes) fold<Row>(node);
    }
  }

  // Leaves the multipliers, and then the inverse pivot, in the row's place.
  template <Index Row>
  PACBAYES_INLINE void eliminate(Index node) const {
    const Subtree::Level& level = tree_.columns[Row - 1];
    const Index child = node + nodes(Row);
    const Real diagonal = matrix_[Row].get(Row, node);
    const Real pivot = only_where(rounded(diagonal) > 0, diagonal) + broadcast(level.ridge);
    const Vector own_noise = plain_[Row].get(noise_level, node);
    Mask counts = (rounded(pivot) > level.tolerance) & (rounded(pivot) < __builtin_inf());
    if constexpr (is_extended<Real>) {
      const Vector spare = plain_[0].get(spare_rank, node);
      counts &= rounded(pivot) > own_noise;
      if (level.ridge == 0) counts &= spare > 0;
      plain_[0].set(spare_rank, child, spare - only_where(counts, broadcast(1)));
    }
    const Vector penalty = tree_.zellner ? broadcast(tree_.column_penalty)
                                         : (logarithm(rounded(pivot)) - level.log_ridge) * 0.5;
    plain_[0].set(penalties, child, plain_[0].get(penalties, node) + only_where(counts, penalty));

    const Real inverse = only_where(counts, reciprocal(pivot));
    Real row[Row];
    for (Index i = 0; i < Row; ++i) {
      row[i] = matrix_[Row].get(i, node);
      const Real multiplier = row[i] * inverse;
      matrix_[Row].set(i, node, multiplier);
      for (Index j = 0; j <= i; ++j) {
        matrix_[i].set(j, child, matrix_[i].get(j, node) - multiplier * row[j]);
      }
      if (is_extended<Real> && i > 0) {
        const Vector added = rounded(multiplier) * rounded(multiplier) * own_noise;
        plain_[i].set(noise_level, child, plain_[i].get(noise_level, node) + added);
      }
    }
    matrix_[Row].set(Row, node, inverse);
  }

  void weigh_leaves(SubtreeSummary& out) const {
    const bool constant = tree_.total == 0;
    const Vector per_total = broadcast(constant ? 0 : 1 / tree_.total);
    Vector best = broadcast(-__builtin_inf());
    for (Index leaf = 0; leaf < nodes(0); leaf += lanes) {
      const Vector misfit = maximum(rounded(matrix_[0].get(0, leaf)), Vector{});
      const Vector shrunk = tree_.unfitted + tree_.shrinkage * misfit;
      Vector score = load(tree_.leaf_priors + leaf) - plain_[0].get(penalties, leaf);
      if (!tree_.integrated) {
        score -= shrunk * (0.5 / tree_.noise);
      } else if (!constant) {
        score -= tree_.contrasts / 2 * logarithm(shrunk * per_total);
      }
      store(out.scores + leaf, score);
      best = maximum(best, score);
      plain_[0].set(noise, leaf,
                    tree_.integrated ? shrunk * (1 / tree_.contrasts) : broadcast(tree_.noise));
    }
    out.top = best[0];
    for (int lane = 1; lane < lanes; ++lane) out.top = best[lane] > out.top ? best[lane] : out.top;
    for (Index leaf = 0; leaf < nodes(0); leaf += lanes) {
      const Vector gap = load(out.scores + leaf) - out.top;
      plain_[0].set(weight, leaf, exp(maximum(gap, broadcast(least_log_weight))));
    }
  }

  // moments_[i] holds the mean of row i's coefficient and then its covariances with rows 1 to i.
  template <Index Row>
  PACBAYES_INLINE void fold(Index node) const {
    const Index child = node + nodes(Row);
    const Vector weight_out = plain_[0].get(weight, node);
    const Vector weight_in = plain_[0].get(weight, child);
    const Vector per_weight = 1 / (weight_out + weight_in);
    const Vector out = weight_out * per_weight;
    const Vector in = weight_in * per_weight;
    const Vector noise_in = plain_[0].get(noise, child);
    plain_[0].set(weight, node, weight_out + weight_in);
    plain_[0].set(noise, node, plain_[0].get(noise, node) * out + noise_in * in);

    const double widening = tree_.shrinkage > 0 ? 1 / tree_.shrinkage : 0;
    Real mean = matrix_[Row].get(0, node);
    Real variance = matrix_[Row].get(Row, node) * (noise_in * widening);
    Real shared[Row] = {};
    for (Index i = 1; i < Row; ++i) {
      for (Index j = 1; j < Row; ++j) {
        const Real covariance = i < j ? moments_[j].get(i, child) : moments_[i].get(j, child);
        shared[i] = shared[i] - covariance * matrix_[Row].get(j, node);
      }
      mean = mean - matrix_[Row].get(i, node) * moments_[i].get(0, child);
      variance = variance - matrix_[Row].get(i, node) * shared[i];
    }

    Real difference[Row] = {};
    const Real spread = mean * (in * out);
    for (Index i = 1; i < Row; ++i) {
      const Table<Real>& moments = moments_[i];
      const Real mean_out = moments.get(0, node);
      const Real mean_in = moments.get(0, child);
      difference[i] = mean_in - mean_out;
      moments.set(0, node, mean_out * out + mean_in * in);
      const Real own_spread = difference[i] * (in * out);
      for (Index j = 1; j <= i; ++j) {
        const Real within = moments.get(j, node) * out + moments.get(j, child) * in;
        moments.set(j, node, within + own_spread * difference[j]);
      }
      moments_[Row].set(i, node, shared[i] * in + spread * difference[i]);
      plain_[i].set(inclusion, node,
                    plain_[i].get(inclusion, node) * out + plain_[i].get(inclusion, child) * in);
    }
    moments_[Row].set(0, node, mean * in);
    moments_[Row].set(Row, node, variance * in + spread * mean);
    plain_[Row].set(inclusion, node, in);
  }

  // A copy, which stores to the work space cannot change.
  const Subtree tree_;
  double* free_;
  Table<Real> matrix_[most_rows] = {};
  Table<Real> moments_[most_rows] = {};
  Table<Vector> plain_[most_rows] = {};
};

template <class Real>
void summarise(const Subtree& tree, SubtreeSummary& summary) {
  SubtreeWalk<Real>(tree).run(summary);
}

}  // namespace

PACBAYES_DEFINE_KERNELS(SubsetKernels, subsets){summarise<Vector>, summarise<Extended>};

}  // namespace pacbayes::kernels
