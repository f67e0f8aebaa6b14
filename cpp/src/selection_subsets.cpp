#include "selection_subsets.hpp"

#include <cmath>

#include "selection_tree.hpp"

namespace pacbayes::selection {
namespace {

constexpr Index groups_per_task = 19;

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

}  // namespace

Survey enumerate_subsets(const Problem& problem, const SubsetSpace& space, Index kept) {
  const Index features = problem.regression.features();
  const Index fixed = std::max<Index>(space.size() - groups_per_task, 0);
  std::atomic<double> bar = impossible;
  const auto sum_some = [&](Index task, int) {
    const Index setting = task >> fixed;
    const Scorer scorer = problem.scorer(setting);
    return sum_branch(scorer, space, {setting, fixed, task, !doubles_suffice(scorer)}, kept, bar);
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
  ordered_reduce(problem.execution, std::ssize(problem.settings) << fixed, sum_some, absorb);

  const double log_total = all.top + std::log(all.mixture.weight.hi);
  const std::set<Entry>& leaders = all.leaders.entries();
  return {std::move(all.mixture),
          {leaders.begin(), leaders.end()},
          log_total,
          log_total,
          std::vector<double>(features)};
}

}  // namespace pacbayes::selection
