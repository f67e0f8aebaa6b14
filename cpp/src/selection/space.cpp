#include "selection/space.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "bounds/checks.hpp"
#include "pacbayes/base/errors.hpp"
#include "selection/scorer.hpp"

namespace pacbayes::selection {
namespace {

void require_probability(double value) {
  require(value >= 0 && value <= 1, "model_prior", "between 0 and 1", value);
}

std::vector<double> column_probabilities(const std::vector<ColumnSet>& groups,
                                         std::vector<double> values) {
  std::ranges::for_each(values, require_probability);
  std::size_t features = 0;
  for (const ColumnSet& group : groups) features += group.size();
  if (values.size() == 1) values.resize(features, double{values[0]});
  if (values.size() != features) {
    throw InputError("model_prior must have a probability for each of the " +
                     std::to_string(features) + " columns; got " + std::to_string(values.size()));
  }
  for (const ColumnSet& group : groups) {
    for (const Index column : group) {
      require(values[column] == values[group.front()], "model_prior",
              "the same for all columns of a group", values[column]);
    }
  }
  return values;
}

// For each size, ln of the sum over its subsets of the product of their groups' factors.
std::vector<double> log_mass_by_size(std::span<const double> log_in,
                                     std::span<const double> log_out, Index size_limit) {
  std::vector<double> masses(size_limit + 1, impossible);
  masses[0] = 0;
  for (Index group = 0; group < std::ssize(log_in); ++group) {
    checkpoint();
    for (Index size = std::min(group + 1, size_limit); size >= 0; --size) {
      masses[size] = log_sum(masses[size] + log_out[group],
                             size > 0 ? masses[size - 1] + log_in[group] : impossible);
    }
  }
  return masses;
}

std::vector<double> possibilities(std::vector<double> log_factors) {
  for (double& factor : log_factors) factor = factor > impossible ? 0 : impossible;
  return log_factors;
}

double times_log(Index count, double log_factor) {
  return count > 0 ? static_cast<double>(count) * log_factor : 0;
}

}  // namespace

double log_sum(double a, double b) {
  const double larger = std::max(a, b);
  return std::isfinite(larger) ? larger + std::log1p(std::exp(std::min(a, b) - larger)) : larger;
}

double log_sum(std::span<const double> terms) {
  if (terms.empty()) return impossible;
  const double largest = std::ranges::max(terms);
  if (!std::isfinite(largest)) return largest;
  DoubleDouble sum;
  for (const double term : terms) sum += std::exp(term - largest);
  return largest + std::log1p((sum - 1.0).hi);
}

std::vector<ColumnSet> group_columns(std::span<const Index> labels, Index features) {
  if (!labels.empty() && std::ssize(labels) != features) {
    throw InputError("groups must have a label for each of the " + std::to_string(features) +
                     " columns; got " + std::to_string(labels.size()));
  }
  std::vector<ColumnSet> groups;
  std::map<Index, std::size_t> positions;
  for (Index column = 0; column < features; ++column) {
    const auto [place, fresh] =
        positions.emplace(labels.empty() ? column : labels[column], groups.size());
    if (fresh) groups.emplace_back();
    groups[place->second].push_back(column);
  }
  return groups;
}

SubsetSpace::SubsetSpace(std::vector<ColumnSet> column_groups, const SelectionOptions& options,
                         Index size_limit)
    : groups(std::move(column_groups)),
      log_in(groups.size()),
      log_out(groups.size()),
      log_size(groups.size() + 1, impossible) {
  if (options.model_prior == ModelPrior::weights) {
    throw InputError("model_prior can weigh single models only if they are nested or listed");
  }
  const bool by_chance = options.model_prior == ModelPrior::inclusion;
  const std::vector<double> chances =
      column_probabilities(groups, by_chance ? options.model_prior_values : std::vector{0.5});
  // Enumeration is quickest when the last groups are single columns that may be in or out.
  std::ranges::stable_partition(groups, [&](const ColumnSet& group) {
    const double chance = chances[group.front()];
    return group.size() > 1 || chance == 0 || chance == 1;
  });
  for (Index group = 0; by_chance && group < size(); ++group) {
    log_in[group] = std::log(chances[groups[group].front()]);
    log_out[group] = std::log1p(-chances[groups[group].front()]);
  }
  size_limit = std::min(size_limit, size());
  const std::vector<double> masses = log_mass_by_size(log_in, log_out, size_limit);
  const double total = log_sum(masses);
  if (total == impossible) {
    throw InputError("model_prior forces in more columns than the rows can fit; the most is " +
                     std::to_string(size_limit));
  }
  for (Index count = 0; count <= size_limit; ++count) {
    log_size[count] = options.model_prior == ModelPrior::beta_binomial
                          ? -masses[count] - std::log(static_cast<double>(size_limit + 1))
                          : -total;
  }
  log_count =
      by_chance
          ? log_sum(log_mass_by_size(possibilities(log_in), possibilities(log_out), size_limit))
          : total;
}

double SubsetSpace::log_prior(std::span<const Index> subset) const {
  double sum = log_size[subset.size()];
  auto next = subset.begin();
  for (Index group = 0; group < size(); ++group) {
    const bool included = next != subset.end() && *next == group;
    sum += included ? log_in[group] : log_out[group];
    if (included) ++next;
  }
  return sum;
}

ColumnSet SubsetSpace::columns(std::span<const Index> subset) const {
  ColumnSet result;
  for (const Index group : subset) {
    result.insert(result.end(), groups[group].begin(), groups[group].end());
  }
  return result;
}

std::vector<double> listed_log_priors(std::span<const Index> sizes, Index largest_size,
                                      const SelectionOptions& options) {
  const std::vector<double>& values = options.model_prior_values;
  std::vector<double> priors(sizes.size());
  if (options.model_prior == ModelPrior::beta_binomial) {
    std::vector<double> counts(largest_size + 1);
    for (const Index size : sizes) ++counts[size];
    std::ranges::transform(sizes, priors.begin(), [&](Index k) { return -std::log(counts[k]); });
  } else if (options.model_prior == ModelPrior::inclusion) {
    require(values.size() == 1, "the number of inclusion probabilities for listed models", "1",
            static_cast<double>(values.size()));
    require_probability(values[0]);
    std::ranges::transform(sizes, priors.begin(), [&](Index size) {
      return times_log(size, std::log(values[0])) +
             times_log(largest_size - size, std::log1p(-values[0]));
    });
  } else if (options.model_prior == ModelPrior::weights) {
    if (values.size() != sizes.size()) {
      throw InputError("model_prior must have a weight for each of the " +
                       std::to_string(sizes.size()) + " models; got " +
                       std::to_string(values.size()));
    }
    std::ranges::transform(values, priors.begin(), [](double weight) {
      bounds::check_size("model_prior", weight);
      return std::log(weight);
    });
  }
  const double total = log_sum(priors);
  if (total == impossible) throw InputError("model_prior gives every model probability 0");
  for (double& prior : priors) prior -= total;
  return priors;
}

}  // namespace pacbayes::selection
