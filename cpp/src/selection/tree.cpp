// All subsets as the leaves of a binary tree with a column at each level. Going down, leaving a
// column out is free and taking it in eliminates it from the columns still to come. Coming back up,
// each node returns the mean and covariance of those columns' coefficients over its leaves, and one
// back-substitution extends them to its own column. Both cost the square of the node's height, and
// nearly all nodes are low, so a model costs O(1), averages included. The lowest levels, which hold
// nearly all of the nodes, run in a vector kernel.

#include "selection/tree.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/subsets.hpp"

namespace pacbayes::selection {
namespace {

using kernels::Subtree;

double rounded(double value) { return value; }
double rounded(DoubleDouble value) { return value.hi; }

// The column that nodes of one height decide on.
struct Fork {
  Index column = 0;
  std::uint64_t group = 0;  // as a bit
  bool follows = false;     // in or out with the column above, which is of its group
  double log_in = 0;
  double log_out = 0;
};

// The levels from the bottom.
std::vector<Fork> levels_of(const SubsetSpace& space, const Branch& branch) {
  std::vector<Fork> levels;
  // Fixed groups go on top, which leaves the bottom to the kernel.
  const auto is_fixed = [&](Index group) { return (branch.fixed >> group & 1) != 0; };
  std::vector<Index> order = first_columns(space.size());
  std::ranges::stable_partition(order, is_fixed);
  for (const Index group : order) {
    Fork level{0, std::uint64_t{1} << group, false, space.log_in[group], space.log_out[group]};
    if (is_fixed(group))
      ((branch.choice >> group & 1) != 0 ? level.log_out : level.log_in) = impossible;
    for (const Index column : space.groups[group]) {
      level.column = column;
      levels.push_back(level);
      level = {0, level.group, true, 0, 0};
    }
  }
  std::ranges::reverse(levels);
  return levels;
}

// How many of the lowest levels are single columns that may be in or out, and go to the kernel.
Index kernel_height(const std::vector<Fork>& levels) {
  Index height = 0;
  while (height < std::min(std::ssize(levels), Subtree::most_levels) && !levels[height].follows &&
         levels[height].log_in + levels[height].log_out > impossible) {
    ++height;
  }
  return height >= Subtree::fewest_levels ? height : 0;
}

// The leaves under a node. Vectors have an entry for each level below it, from the bottom.
template <class Real>
struct Summary {
  explicit Summary(Index height)
      : inclusion(height), mean(height), covariance(triangle_size(height)) {}

  double top = impossible;  // the best score
  double total = 0;         // of exp(score - top)
  double noise = 0;
  std::vector<double> inclusion;
  std::vector<Real> mean;        // before shrinkage
  std::vector<Real> covariance;  // before shrinkage; the lower triangle
};

struct Path {
  double score = 0;
  std::uint64_t groups = 0;
  Index size = 0;
  Index rank = 0;
  const double* noise_levels = nullptr;  // of what is left of each level's column
};

template <class Real>
class Tree {
 public:
  Tree(const Scorer& scorer, const SubsetSpace& space, const Branch& branch, Index kept,
       std::atomic<double>& bar)
      : scorer_(scorer),
        log_size_(space.log_size),
        levels_(levels_of(space, branch)),
        setting_(branch.setting),
        leaders_(kept),
        bar_(bar),
        widening_(scorer.shrinkage() > 0 ? 1 / scorer.shrinkage() : 0),
        subtree_(scorer.subtree()),
        leaf_priors_(log_size_.size()) {
    subtree_.levels = kernel_height(levels_);
    for (Index i = 0; i < subtree_.levels; ++i)
      subtree_.columns[i] = scorer.level(levels_[i].column);
    workspace_.resize(subtree_.levels > 0 ? Subtree::workspace_size : 0);
    subtree_.workspace = workspace_.data();
    scores_.resize(Index{1} << subtree_.levels);
    for (Index height = 0; height <= std::ssize(levels_); ++height) {
      matrices_.emplace_back(triangle_size(height + 1));
      multipliers_.emplace_back(height + 1);
      branches_.emplace_back(height + 1);
      noise_levels_.emplace_back(height);
    }
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      noise_levels_.back()[i] = scorer.regression().noise_levels[levels_[i].column];
    }
  }

  BranchSums sum() && {
    const Index height = std::ssize(levels_);
    Summary<Real> all(height);
    Mixture mixture(height);
    const Path start{scorer_.finite_offset(), 0, 0, 0, noise_levels_.back().data()};
    if (!visit(height, root(), start, all)) return {impossible, std::move(mixture), leaders_};
    mixture.weight = all.total;
    mixture.noise = all.total * all.noise;
    const DoubleDouble shrunk = exact_product(all.total, scorer_.shrinkage());
    for (Index i = 0; i < height; ++i) {
      mixture.inclusion[i] = all.total * all.inclusion[i];
      mixture.first.set(i, shrunk * all.mean[i]);
      for (Index j = 0; j <= i; ++j) {
        const DoubleDouble second =
            DoubleDouble(all.mean[i]) * all.mean[j] + all.covariance[triangle_index(i, j)];
        mixture.second.set(triangle_index(i, j), shrunk * scorer_.shrinkage() * second);
      }
    }
    ColumnSet columns;
    for (const Fork& level : levels_) columns.push_back(level.column);
    BranchSums sums{all.top, Mixture(height), std::move(leaders_)};
    sums.mixture.add(mixture, columns);
    return sums;
  }

 private:
  static constexpr bool extended = std::is_same_v<Real, DoubleDouble>;

  static Real narrowed(DoubleDouble value) {
    if constexpr (extended) {
      return value;
    } else {
      return value.hi;
    }
  }

  // A matrix is a lower triangle: the response, and then the levels from the bottom. So a node's
  // own column is the last row, and leaving it out leaves a prefix.
  const Real* root() {
    const Regression& regression = scorer_.regression();
    const auto column = [&](Index i) {
      return i == 0 ? regression.response : levels_[i - 1].column;
    };
    std::vector<Real>& matrix = matrices_.back();
    for (Index i = 0; i <= std::ssize(levels_); ++i) {
      for (Index j = 0; j <= i; ++j) {
        matrix[triangle_index(i, j)] = narrowed(regression.equations(column(i), column(j)));
      }
    }
    return matrix.data();
  }

  // Returns false, and leaves `out` undefined, if the prior allows no leaf below.
  bool visit(Index height, const Real* matrix, const Path& path, Summary<Real>& out) {
    if (height == 0) {
      const double misfit = std::max(rounded(matrix[0]), 0.0);
      out.top = path.score + log_size_[path.size] + scorer_.fit_score(misfit);
      out.total = 1;
      out.noise = scorer_.noise(misfit);
      if (leads(out.top)) offer(out.top, path.groups);
      return true;
    }
    if (height == subtree_.levels) {
      run_kernel(matrix, path, out);
      return true;
    }
    if (height > Subtree::most_levels) checkpoint();
    const Index below = height - 1;
    const Fork& level = levels_[below];
    const bool taken = (path.groups & level.group) != 0;
    const bool may_leave = level.follows ? !taken : level.log_out > impossible;
    const bool may_take =
        level.follows ? taken : level.log_in + log_size_[path.size + 1] > impossible;

    Path left = path;
    left.score += level.log_out;
    const bool without = may_leave && visit(below, matrix, left, out);
    if (without) append_zero(below, 0, out);
    if (!may_take) return without;
    Summary<Real>& with = without ? branches_[below] : out;
    if (!take(below, matrix, path, with)) return without;
    if (without) blend(height, with, out);
    return true;
  }

  bool take(Index below, const Real* matrix, Path path, Summary<Real>& out) {
    const Fork& level = levels_[below];
    const Regression& regression = scorer_.regression();
    path.score += level.log_in;
    path.groups |= level.group;
    path.size += level.follows ? 0 : 1;

    const Real* row = matrix + triangle_size(below + 1);
    const double ridge = scorer_.ridge(level.column);
    const Real pivot = (rounded(row[below + 1]) > 0 ? row[below + 1] : Real{}) + ridge;
    if (!scorer_.admits(level.column) ||
        rounded(pivot) <= std::max(regression.tolerances[level.column], path.noise_levels[below]) ||
        (ridge == 0 && path.rank >= regression.equations.rank_limit())) {
      if (!visit(below, matrix, path, out)) return false;
      append_zero(below, 1, out);
      return true;
    }

    const Real inverse = 1.0 / pivot;
    Real* multipliers = multipliers_[below].data();
    Real* rest = matrices_[below].data();
    for (Index i = 0; i <= below; ++i) {
      multipliers[i] = row[i] * inverse;
      for (Index j = 0; j <= i; ++j) {
        rest[triangle_index(i, j)] = matrix[triangle_index(i, j)] - multipliers[i] * row[j];
      }
    }
    // Doubles are used only where no column comes near to being dependent.
    if constexpr (extended) {
      for (Index i = 0; i < below; ++i) {
        const double weight = multipliers[i + 1].hi;
        noise_levels_[below][i] = path.noise_levels[i] + weight * weight * path.noise_levels[below];
      }
      path.noise_levels = noise_levels_[below].data();
    }
    path.score -= scorer_.penalty(level.column, rounded(pivot));
    ++path.rank;
    if (!visit(below, rest, path, out)) return false;
    back_substitute(below, multipliers, inverse, out);
    return true;
  }

  // Given the coefficients w below, this node's is multipliers[0] - multipliers[1...] . w, plus
  // noise.
  void back_substitute(Index below, const Real* multipliers, Real inverse,
                       Summary<Real>& out) const {
    Real* covariance = out.covariance.data();
    Real* own_row = covariance + triangle_size(below);
    Real mean = multipliers[0];
    Real variance = inverse * (out.noise * widening_);
    for (Index i = 0; i < below; ++i) {
      Real shared{};
      for (Index j = 0; j < below; ++j) {
        shared -= covariance[triangle_index(std::max(i, j), std::min(i, j))] * multipliers[j + 1];
      }
      own_row[i] = shared;
      mean -= multipliers[i + 1] * out.mean[i];
      variance -= multipliers[i + 1] * shared;
    }
    own_row[below] = variance;
    out.mean[below] = mean;
    out.inclusion[below] = 1;
  }

  static void append_zero(Index below, double inclusion, Summary<Real>& out) {
    out.inclusion[below] = inclusion;
    out.mean[below] = Real{};
    for (Index j = 0; j <= below; ++j) out.covariance[triangle_index(below, j)] = Real{};
  }

  // Mixes `other` into `out`, and overwrites its mean.
  static void blend(Index height, Summary<Real>& other, Summary<Real>& out) {
    const double gap = other.top - out.top;
    const double discount = std::exp(-std::min(std::abs(gap), 230.0));
    const double own_total = out.total * (gap > 0 ? discount : 1);
    const double other_total = other.total * (gap > 0 ? 1 : discount);
    out.top = std::max(out.top, other.top);
    out.total = own_total + other_total;
    const double per_total = 1 / out.total;
    const double own_share = own_total * per_total;
    const double other_share = other_total * per_total;
    out.noise = own_share * out.noise + other_share * other.noise;
    Real* difference = other.mean.data();
    for (Index i = 0; i < height; ++i) {
      out.inclusion[i] = own_share * out.inclusion[i] + other_share * other.inclusion[i];
      const Real own_mean = out.mean[i];
      out.mean[i] = own_mean * own_share + other.mean[i] * other_share;
      difference[i] -= own_mean;
      const Real spread = difference[i] * (own_share * other_share);
      for (Index j = 0; j <= i; ++j) {
        const Index place = triangle_index(i, j);
        out.covariance[place] = out.covariance[place] * own_share +
                                other.covariance[place] * other_share + spread * difference[j];
      }
    }
  }

  // The kernel's leaves' log priors, below a node with `size` groups.
  const std::vector<double>& leaf_priors(Index size) {
    std::vector<double>& priors = leaf_priors_[size];
    if (!priors.empty()) return priors;
    priors.resize(scores_.size());
    for (std::size_t count = 1, row = subtree_.levels; row > 0; count *= 2, --row) {
      for (std::size_t node = 0; node < count; ++node) {
        priors[node + count] = priors[node] + levels_[row - 1].log_in;
        priors[node] += levels_[row - 1].log_out;
      }
    }
    for (std::size_t leaf = 0; leaf < priors.size(); ++leaf) {
      priors[leaf] += log_size_[size + std::popcount(leaf)];
    }
    return priors;
  }

  void run_kernel(const Real* matrix, const Path& path, Summary<Real>& out) {
    constexpr Index most_entries = triangle_size(Subtree::most_levels + 1);
    const Index height = subtree_.levels;
    double entries[2][most_entries];
    for (Index i = 0; i < triangle_size(height + 1); ++i) {
      entries[0][i] = DoubleDouble(matrix[i]).hi;
      entries[1][i] = DoubleDouble(matrix[i]).lo;
    }
    subtree_.matrix[0] = entries[0];
    subtree_.matrix[1] = entries[1];
    subtree_.noise_levels = path.noise_levels;
    subtree_.spare_rank =
        static_cast<double>(scorer_.regression().equations.rank_limit() - path.rank);
    subtree_.leaf_priors = leaf_priors(path.size).data();

    double mean[2][Subtree::most_levels] = {};
    double covariance[2][most_entries] = {};
    kernels::SubtreeSummary summary{scores_.data(),
                                    out.inclusion.data(),
                                    {mean[0], mean[1]},
                                    {covariance[0], covariance[1]},
                                    0,
                                    0,
                                    0};
    (extended ? kernels::subsets().summarise_extended : kernels::subsets().summarise)(subtree_,
                                                                                      summary);
    out.top = path.score + summary.top;
    out.total = summary.total;
    out.noise = summary.noise;
    for (Index i = 0; i < height; ++i) out.mean[i] = narrowed({mean[0][i], mean[1][i]});
    for (Index i = 0; i < triangle_size(height); ++i) {
      out.covariance[i] = narrowed({covariance[0][i], covariance[1][i]});
    }
    if (!leads(out.top)) return;
    for (std::size_t leaf = 0; leaf < scores_.size(); ++leaf) {
      if (!leads(path.score + scores_[leaf])) continue;
      std::uint64_t groups = path.groups;
      for (Index bit = 0; bit < height; ++bit) {
        if ((leaf >> bit & 1) != 0) groups |= levels_[height - 1 - bit].group;
      }
      offer(path.score + scores_[leaf], groups);
    }
  }

  bool leads(double score) const {
    return score >= bar_.load(std::memory_order_relaxed) && score > impossible;
  }

  void offer(double score, std::uint64_t groups) {
    std::vector<Index> subset;
    for (; groups != 0; groups &= groups - 1) subset.push_back(std::countr_zero(groups));
    leaders_.offer({score, setting_, std::move(subset)});
    // A race may lower the bar again, which costs time but changes no result.
    if (leads(leaders_.threshold())) bar_.store(leaders_.threshold(), std::memory_order_relaxed);
  }

  const Scorer& scorer_;
  const std::vector<double>& log_size_;
  std::vector<Fork> levels_;
  Index setting_;
  Leaders leaders_;
  std::atomic<double>& bar_;
  double widening_;
  Subtree subtree_;
  std::vector<std::vector<double>> leaf_priors_;
  std::vector<double> workspace_;
  std::vector<double> scores_;
  // Work space, by the number of levels below.
  std::vector<std::vector<Real>> matrices_;
  std::vector<std::vector<Real>> multipliers_;
  std::vector<Summary<Real>> branches_;
  std::vector<std::vector<double>> noise_levels_;
};

}  // namespace

BranchSums sum_branch(const Scorer& scorer, const SubsetSpace& space, const Branch& branch,
                      Index kept, std::atomic<double>& bar) {
  return branch.extended ? Tree<DoubleDouble>(scorer, space, branch, kept, bar).sum()
                         : Tree<double>(scorer, space, branch, kept, bar).sum();
}

}  // namespace pacbayes::selection
