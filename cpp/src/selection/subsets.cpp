#include "selection/subsets.hpp"

#include <cmath>

#include "selection/null_space.hpp"
#include "selection/tree.hpp"

namespace pacbayes::selection {
namespace {

constexpr Index groups_per_task = 19;
constexpr Index most_branches = Index{1} << 14;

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

// Of the columns of these groups, one for each bit.
NullSpace null_space_of(const Regression& regression, const SubsetSpace& space,
                        std::uint64_t groups) {
  ColumnBasis basis(regression);
  NullSpace null_space(regression, first_columns(regression.features()));
  for (Index group = 0; group < space.size(); ++group) {
    if ((groups >> group & 1) == 0) continue;
    for (const Index column : space.groups[group]) {
      basis.accepts(column, 0) ? basis.add(column, 0) : null_space.add(basis, column);
    }
  }
  return null_space;
}

// Splits the branches until all subsets of each have one null space, that of its chosen groups.
void split_by_null_space(const Regression& regression, const SubsetSpace& space,
                         std::vector<Branch>& branches) {
  for (Index i = 0; i < std::ssize(branches) && std::ssize(branches) < most_branches;) {
    const Branch branch = branches[i];
    const NullSpace widest = null_space_of(regression, space, branch.choice | ~branch.fixed);
    const auto decides = [&](Index group) {
      return (branch.fixed >> group & 1) == 0 &&
             std::ranges::any_of(space.groups[group], [&](Index j) { return widest.involves(j); });
    };
    Index group = 0;
    while (group < space.size() && !decides(group)) ++group;
    if (group == space.size()) {
      ++i;
      continue;
    }
    branches[i].fixed |= std::uint64_t{1} << group;
    branches.push_back(branches[i]);
    branches.back().choice |= std::uint64_t{1} << group;
  }
}

void project(const NullSpace& null_space, Mixture& mixture) {
  if (null_space.size() == 0) return;
  null_space.project(mixture.first, null_space.size());
  const Index size = mixture.first.size();
  std::vector<ExtendedVector> rows(size, ExtendedVector(size));
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      rows[i].set(j, mixture.second[triangle_index(std::max(i, j), std::min(i, j))]);
    }
    null_space.project(rows[i], null_space.size());
  }
  ExtendedVector column(size);
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < size; ++i) column.set(i, rows[i][j]);
    null_space.project(column, null_space.size());
    for (Index i = j; i < size; ++i) mixture.second.set(triangle_index(i, j), column[i]);
  }
}

}  // namespace

Survey enumerate_subsets(const Problem& problem, const SubsetSpace& space, Index kept) {
  const Index features = problem.regression.features();
  const Index fixed = std::max<Index>(space.size() - groups_per_task, 0);
  std::vector<Branch> branches(Index{1} << fixed);
  for (std::size_t i = 0; i < branches.size(); ++i) branches[i] = {0, branches.size() - 1, i};
  // The other priors have a ridge, which shares coefficients out by itself.
  const bool dependent = problem.options.prior == Prior::g &&
                         null_space_of(problem.regression, space, ~std::uint64_t{0}).size() > 0;
  if (dependent) split_by_null_space(problem.regression, space, branches);
  std::atomic<double> bar = impossible;
  const auto sum_some = [&](Index task, int) {
    Branch branch = branches[task % std::ssize(branches)];
    branch.setting = task / std::ssize(branches);
    const Scorer scorer = problem.scorer(branch.setting);
    branch.extended = !doubles_suffice(scorer);
    BranchSums sums = sum_branch(scorer, space, branch, kept, bar);
    if (dependent) project(null_space_of(problem.regression, space, branch.choice), sums.mixture);
    return sums;
  };

  const ColumnSet columns = first_columns(features);
  BranchSums all{impossible, Mixture(features), Leaders(kept)};
  const auto absorb = [&](const BranchSums& part) {
    if (part.top == impossible) return;
    if (part.top > all.top) {
      Mixture discounted(features);
      discounted.add(all.mixture, columns, std::exp(all.top - part.top));
      all.mixture = std::move(discounted);
      all.top = part.top;
    }
    all.mixture.add(part.mixture, columns, std::exp(part.top - all.top));
    for (const Entry& entry : part.leaders.entries()) {
      if (entry.score >= all.leaders.threshold()) all.leaders.offer(entry);
    }
  };
  ordered_reduce(problem.execution, std::ssize(problem.settings) * std::ssize(branches), sum_some,
                 absorb);

  const double log_total = all.top + std::log(all.mixture.weight.hi);
  const std::set<Entry>& leaders = all.leaders.entries();
  return {std::move(all.mixture),
          {leaders.begin(), leaders.end()},
          log_total,
          log_total,
          std::vector<double>(features)};
}

}  // namespace pacbayes::selection
