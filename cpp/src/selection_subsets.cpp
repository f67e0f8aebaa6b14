// All subsets as the leaves of a binary tree with a column at each level. Going down, leaving a
// column out is free and taking it in eliminates it from the columns still to come. Coming back up,
// each node returns the mean and covariance of those columns' coefficients over its leaves, and one
// back-substitution extends them to its own column. Both cost the square of the node's height, and
// nearly all nodes are low, so a model costs O(1), averages included.

#include "selection_subsets.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace pacbayes::selection {
namespace {

constexpr Index groups_per_task = 16;
constexpr Index unrolled_height = 4;
constexpr Index any_height = -1;

double rounded(double value) { return value; }
double rounded(DoubleDouble value) { return value.hi; }

// The column that nodes of one height decide on.
struct Level {
  Index column = 0;
  std::uint64_t group = 0;  // as a bit
  bool follows = false;     // it does what the column above it, of the same group, did
  double log_in = 0;
  double log_out = 0;
};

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
  std::vector<Real> covariance;  // the same; the lower triangle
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
  Tree(const Scorer& scorer, const SubsetSpace& space, std::vector<Level> levels, Index setting,
       Leaders& leaders)
      : scorer_(scorer),
        log_size_(space.log_size),
        levels_(std::move(levels)),
        setting_(setting),
        leaders_(leaders),
        widening_(scorer.shrinkage() > 0 ? 1 / scorer.shrinkage() : 0) {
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

  // The best score, and the sums over all leaves relative to it, by level.
  std::pair<double, Mixture> sum() {
    const Index height = std::ssize(levels_);
    Summary<Real> all(height);
    Mixture mixture(height);
    const Path start{scorer_.finite_offset(), 0, 0, 0, noise_levels_.back().data()};
    if (!visit<any_height>(height, root(), start, all)) {
      return {impossible, std::move(mixture)};
    }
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
    return {all.top, std::move(mixture)};
  }

 private:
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
        const DoubleDouble entry = regression.equations(column(i), column(j));
        if constexpr (std::is_same_v<Real, double>) {
          matrix[triangle_index(i, j)] = entry.hi;
        } else {
          matrix[triangle_index(i, j)] = entry;
        }
      }
    }
    return matrix.data();
  }

  // Returns false, and leaves `out` undefined, if the prior allows no leaf below.
  template <Index Height>
  bool visit(Index run_time_height, const Real* matrix, const Path& path, Summary<Real>& out) {
    if constexpr (Height == 0) {
      const double misfit = std::max(rounded(matrix[0]), 0.0);
      out.top = path.score + log_size_[path.size] + scorer_.fit_score(misfit);
      out.total = 1;
      out.noise = scorer_.noise(misfit);
      if (out.top >= leaders_.threshold()) [[unlikely]] {
        offer(out.top, path.groups);
      }
      return true;
    } else {
      if constexpr (Height == any_height) {
        if (run_time_height == unrolled_height) return visit<unrolled_height>(0, matrix, path, out);
        if (run_time_height == 0) return visit<0>(0, matrix, path, out);
        if (run_time_height > 8) checkpoint();
      }
      const Index below = (Height == any_height ? run_time_height : Height) - 1;
      constexpr Index Below = Height == any_height ? any_height : Height - 1;
      const Level& level = levels_[below];
      const bool taken = (path.groups & level.group) != 0;
      const bool may_leave = level.follows ? !taken : level.log_out > impossible;
      const bool may_take =
          level.follows ? taken : level.log_in + log_size_[path.size + 1] > impossible;

      Path left = path;
      left.score += level.log_out;
      const bool without = may_leave && visit<Below>(below, matrix, left, out);
      if (without) append_zero(below, 0, out);
      if (!may_take) return without;
      Summary<Real>& with = without ? branches_[below] : out;
      if (!take<Below>(below, matrix, path, with)) return without;
      if (without) blend(below + 1, with, out);
      return true;
    }
  }

  template <Index Below>
  [[gnu::always_inline]] bool take(Index below, const Real* matrix, Path path, Summary<Real>& out) {
    const Level& level = levels_[below];
    const Regression& regression = scorer_.regression();
    path.score += level.log_in;
    path.groups |= level.group;
    path.size += level.follows ? 0 : 1;

    const Real* row = matrix + triangle_size(below + 1);
    const double ridge = scorer_.ridge(level.column);
    const Real pivot = (rounded(row[below + 1]) > 0 ? row[below + 1] : Real{}) + ridge;
    if (!scorer_.admits(level.column) ||
        rounded(pivot) <= std::max(regression.tolerances[level.column], path.noise_levels[below]) ||
        (ridge == 0 && path.rank >= regression.equations.rank_limit())) [[unlikely]] {
      if (!visit<any_height>(below, matrix, path, out)) return false;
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
    if constexpr (!std::is_same_v<Real, double>) {
      for (Index i = 0; i < below; ++i) {
        const double weight = multipliers[i + 1].hi;
        noise_levels_[below][i] = path.noise_levels[i] + weight * weight * path.noise_levels[below];
      }
      path.noise_levels = noise_levels_[below].data();
    }
    path.score -= scorer_.penalty(level.column, rounded(pivot));
    ++path.rank;
    if (!visit<Below>(below, rest, path, out)) return false;
    back_substitute(below, multipliers, inverse, out);
    return true;
  }

  // Given the others, this coefficient is multipliers[0] - multipliers[1...] . them, plus noise.
  [[gnu::always_inline]] void back_substitute(Index below, const Real* multipliers, Real inverse,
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

  [[gnu::always_inline]] static void append_zero(Index below, double inclusion,
                                                 Summary<Real>& out) {
    out.inclusion[below] = inclusion;
    out.mean[below] = Real{};
    for (Index j = 0; j <= below; ++j) out.covariance[triangle_index(below, j)] = Real{};
  }

  // Mixes `other` into `out`, and overwrites its mean.
  [[gnu::always_inline]] static void blend(Index height, Summary<Real>& other, Summary<Real>& out) {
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

  [[gnu::noinline]] void offer(double score, std::uint64_t groups) {
    std::vector<Index> subset;
    for (; groups != 0; groups &= groups - 1) subset.push_back(std::countr_zero(groups));
    leaders_.offer({score, setting_, std::move(subset)});
  }

  const Scorer& scorer_;
  const std::vector<double>& log_size_;
  std::vector<Level> levels_;
  Index setting_;
  Leaders& leaders_;
  double widening_;
  // Work space, by the number of levels below.
  std::vector<std::vector<Real>> matrices_;
  std::vector<std::vector<Real>> multipliers_;
  std::vector<Summary<Real>> branches_;
  std::vector<std::vector<double>> noise_levels_;
};

// Whether every subset's log evidence keeps about nine decimals in doubles, or as many as the
// statistics give it. No subset is worse conditioned than the whole.
bool doubles_suffice(const Scorer& scorer) {
  constexpr double epsilon = 0x1p-53;
  const Regression& regression = scorer.regression();
  ColumnBasis basis(regression);
  for (Index column = 0; column < regression.features(); ++column) {
    if (!scorer.admits(column) || regression.equations(column, column).hi == 0) continue;
    if (!basis.accepts(column, scorer.ridge(column))) return false;
    basis.add(column, scorer.ridge(column));
  }
  double condition = 0;
  double growth = 1;
  for (const Index member : basis.members()) {
    condition += basis.inverse_diagonal(member).hi;
    growth += basis.coefficient(member).hi * basis.coefficient(member).hi;
  }
  return condition < 1e6 && (epsilon * growth * scorer.sensitivity(basis.misfit().hi) < 1e-9 ||
                             regression.equations.error(regression.response) > epsilon / 16);
}

// The levels from the bottom. The first `fixed` groups are in or out as the bits of `choice` say.
std::vector<Level> levels_of(const SubsetSpace& space, Index fixed, Index choice) {
  std::vector<Level> levels;
  for (Index group = 0; group < space.size(); ++group) {
    Level level{0, std::uint64_t{1} << group, false, space.log_in[group], space.log_out[group]};
    if (group < fixed) ((choice >> group & 1) != 0 ? level.log_out : level.log_in) = impossible;
    for (const Index column : space.groups[group]) {
      level.column = column;
      levels.push_back(level);
      level = {0, level.group, true, 0, 0};
    }
  }
  std::ranges::reverse(levels);
  return levels;
}

struct Part {
  double top;
  Mixture mixture;
  Leaders leaders;
};

}  // namespace

Survey enumerate_subsets(const Problem& problem, const SubsetSpace& space, Index kept) {
  const Index features = problem.regression.features();
  const Index fixed = std::max<Index>(space.size() - groups_per_task, 0);
  const auto survey_part = [&](Index task, int) {
    const Index setting = task >> fixed;
    const Scorer scorer = problem.scorer(setting);
    const std::vector<Level> levels = levels_of(space, fixed, task);
    Leaders leaders(kept);
    auto [top, mixture] = doubles_suffice(scorer)
                              ? Tree<double>(scorer, space, levels, setting, leaders).sum()
                              : Tree<DoubleDouble>(scorer, space, levels, setting, leaders).sum();
    return Part{top, std::move(mixture), std::move(leaders)};
  };

  ColumnSet columns;
  for (const Level& level : levels_of(space, 0, 0)) columns.push_back(level.column);
  Part all{impossible, Mixture(features), Leaders(kept)};
  const auto absorb = [&](const Part& part) {
    if (part.top == impossible) return;
    if (part.top > all.top) {
      Mixture discounted(features);
      discounted.add(all.mixture, first_columns(features), std::exp(all.top - part.top));
      all.mixture = std::move(discounted);
      all.top = part.top;
    }
    all.mixture.add(part.mixture, columns, std::exp(part.top - all.top));
    for (const Entry& entry : part.leaders.entries()) {
      if (entry.score >= all.leaders.threshold()) all.leaders.offer(entry);
    }
  };
  ordered_reduce(problem.execution, std::ssize(problem.settings) << fixed, survey_part, absorb);

  const double log_total = all.top + std::log(all.mixture.weight.hi);
  const std::set<Entry>& leaders = all.leaders.entries();
  return {std::move(all.mixture),
          {leaders.begin(), leaders.end()},
          log_total,
          log_total,
          std::vector<double>(features)};
}

}  // namespace pacbayes::selection
