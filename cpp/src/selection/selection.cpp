#include "pacbayes/selection/selection.hpp"

#include <cmath>
#include <numeric>

#include "bounds/checks.hpp"
#include "pacbayes/base/errors.hpp"
#include "selection/subsets.hpp"

namespace pacbayes {
namespace selection {
namespace {

constexpr Index default_kept_subsets = 20;
constexpr Index most_kept_subsets = Index{1} << 20;
constexpr Index most_automatic_groups = 20;

std::vector<std::optional<double>> grid_axis(const std::vector<double>& values) {
  if (values.empty()) return {std::nullopt};
  return {values.begin(), values.end()};
}

void require_few_enough(double models) {
  require(models <= max_listed_models, "the number of models times that of points in the grid",
          "at most 2^22", models);
}

std::vector<Setting> settings_of(const SelectionOptions& options) {
  const char* width = options.prior == Prior::g ? "g" : "prior_variance";
  for (const double value : options.prior_variances) bounds::check_size(width, value);
  for (const double value : options.noise_variances)
    bounds::check_positive("noise_variance", value);
  if (options.prior == Prior::ard && !options.prior_variances.empty()) {
    throw InputError(
        "prior=\"ard\" fits a variance for each column, so prior_variance must be None");
  }
  const auto priors = grid_axis(options.prior_variances);
  const auto noises = grid_axis(options.noise_variances);
  require_few_enough(static_cast<double>(priors.size()) * static_cast<double>(noises.size()));
  std::vector<Setting> settings;
  for (const auto& prior : priors) {
    for (const auto& noise : noises) settings.push_back({prior, noise});
  }
  return settings;
}

// Which of "subsets" and "search" to run. Refuses what either cannot do.
Candidates subset_method(const SelectionOptions& options, Index groups) {
  Candidates method = options.candidates;
  const std::vector<Setting> settings = settings_of(options);
  const bool tuned = is_tuned(options.prior, settings.front());
  const bool searchable = !tuned && settings.size() == 1;
  if (method == Candidates::automatic) {
    method =
        searchable && groups > most_automatic_groups ? Candidates::search : Candidates::subsets;
  }
  const std::string search_needs =
      "the g prior, or one given prior_variance and one given noise_variance";
  if (method == Candidates::search && !searchable) {
    throw InputError("\"search\" needs " + search_needs + ", and no grid");
  }
  const Index limit = tuned ? max_tuned_groups : max_enumerated_groups;
  if (method == Candidates::subsets && groups > limit) {
    throw InputError(std::to_string(groups) + " columns have too many subsets to enumerate: the " +
                     "limit is " + std::to_string(limit) +
                     (tuned ? " when each model's variances are fitted" : "") +
                     ". Use a stochastic search, models=\"search\"" +
                     (searchable ? "" : ", with " + search_needs));
  }
  return method;
}

// Under the g prior a model with as many columns as contrasts fits any target, so its evidence
// says nothing, and such models would win by their number.
Index size_limit(const Problem& problem, Index groups) {
  if (problem.options.prior != Prior::g) return groups;
  return static_cast<Index>(
      std::min(static_cast<double>(groups), std::ceil(problem.regression.contrasts) - 1));
}

ColumnSet checked_columns(ColumnSet columns, Index features, std::size_t model) {
  std::ranges::sort(columns);
  for (std::size_t a = 0; a < columns.size(); ++a) {
    const bool known = columns[a] >= 0 && columns[a] < features;
    if (known && (a == 0 || columns[a] != columns[a - 1])) continue;
    throw InputError(
        "model " + std::to_string(model) + " has column " + std::to_string(columns[a]) +
        (known ? " twice" : ", but there are " + std::to_string(features) + " columns"));
  }
  return columns;
}

// Orders models by score, and then by size. Scores are rounded, so that a column that adds nothing
// cannot win by rounding error.
std::pair<double, std::size_t> rank_key(double below_top, double top, std::size_t size) {
  return {std::round(below_top / (1e-12 * std::max(1.0, std::abs(top)))), size};
}

struct ModelList {
  std::vector<Chain> chains;
  std::vector<double> log_priors;

  // A model that starts with the one before it shares its factorisation.
  void append(const ColumnSet& columns, double log_prior) {
    if (log_prior == impossible) return;
    const bool extends =
        !chains.empty() && columns.size() > chains.back().columns.size() &&
        std::equal(chains.back().columns.begin(), chains.back().columns.end(), columns.begin());
    if (!extends) chains.emplace_back();
    chains.back().columns = columns;
    chains.back().sizes.push_back(std::ssize(columns));
    log_priors.push_back(log_prior);
  }
};

ModelList listed_models(const SelectionOptions& options, Index features) {
  if (options.models.empty()) throw InputError("models must list at least one model");
  if (!options.groups.empty()) throw InputError("groups do not apply to a list of models");
  std::vector<ColumnSet> models;
  std::vector<Index> sizes;
  for (const ColumnSet& columns : options.models) {
    models.push_back(checked_columns(columns, features, models.size()));
    sizes.push_back(std::ssize(columns));
  }
  const std::vector<double> log_priors = listed_log_priors(sizes, features, options);
  ModelList list;
  for (std::size_t i = 0; i < models.size(); ++i) list.append(models[i], log_priors[i]);
  return list;
}

ModelList nested_models(const SelectionOptions& options, const std::vector<ColumnSet>& groups) {
  const Index count = std::ssize(groups);
  const std::vector<double> log_priors =
      listed_log_priors(first_columns(count + 1), count, options);
  ModelList list;
  ColumnSet columns;
  list.append(columns, log_priors[0]);
  for (Index group = 0; group < count; ++group) {
    columns.insert(columns.end(), groups[group].begin(), groups[group].end());
    list.append(columns, log_priors[group + 1]);
  }
  return list;
}

ModelList every_subset(const SubsetSpace& space) {
  ModelList list;
  for (Index bits = 0; bits < Index{1} << space.size(); ++bits) {
    std::vector<Index> subset;
    for (Index group = 0; group < space.size(); ++group) {
      if ((bits >> group & 1) != 0) subset.push_back(group);
    }
    list.append(space.columns(subset), space.log_prior(subset));
  }
  return list;
}

void add_to_ranking(const Problem& problem, Fit fit, double log_prior, double probability,
                    Selection& result) {
  if (result.models.empty()) result.digits = fit.digits;
  ScoredModel& model = fit.model;
  model.log_prior = log_prior;
  model.probability = std::min(probability, 1.0);
  if (problem.options.fit_intercept) {
    model.intercept = intercept_of(problem.statistics, problem.regression.response, model.columns,
                                   model.coefficients);
  }
  std::vector<std::pair<Index, double>> terms;
  terms.reserve(model.columns.size());
  for (std::size_t a = 0; a < model.columns.size(); ++a) {
    terms.emplace_back(model.columns[a], model.coefficients[a]);
  }
  std::ranges::sort(terms);
  for (std::size_t a = 0; a < terms.size(); ++a) {
    std::tie(model.columns[a], model.coefficients[a]) = terms[a];
  }
  result.models.push_back(std::move(model));
  ColumnSet dependent;
  std::ranges::sort(fit.dependent);
  std::ranges::set_union(result.dependent, fit.dependent, std::back_inserter(dependent));
  result.dependent = std::move(dependent);
}

// Each model's ln(prior times evidence), less a constant. As the noise variance of exact fits falls
// to zero, those with the fewest columns leave all others behind.
std::vector<double> finite_scores(const std::vector<Fit>& fits,
                                  std::span<const double> log_priors) {
  std::optional<std::size_t> smallest_exact;
  for (const Fit& fit : fits) {
    if (fit.score != -impossible) continue;
    const std::size_t size = fit.model.columns.size();
    smallest_exact = std::min(smallest_exact.value_or(size), size);
  }
  std::vector<double> scores;
  for (const Fit& fit : fits) {
    const bool leads = fit.score == -impossible && fit.model.columns.size() == smallest_exact;
    const double score = smallest_exact ? (leads ? 0 : impossible) : fit.score;
    scores.push_back(score + log_priors[scores.size()]);
  }
  return scores;
}

Mixture compare_list(const Problem& problem, const ModelList& list, std::optional<Index> kept,
                     Selection& result) {
  const auto settings = static_cast<double>(problem.settings.size());
  require_few_enough(settings * static_cast<double>(list.log_priors.size()));
  std::vector<Chain> chains;
  std::vector<double> log_priors;
  for (Index setting = 0; setting < std::ssize(problem.settings); ++setting) {
    for (const Chain& chain : list.chains) chains.push_back({chain.columns, chain.sizes, setting});
    for (const double prior : list.log_priors) log_priors.push_back(prior - std::log(settings));
  }
  std::vector<Fit> fits = fit_chains(problem, chains);
  std::vector<double> scores = finite_scores(fits, log_priors);
  const double top = std::ranges::max(scores);
  if (!std::isfinite(top)) throw NumericalError("no model's evidence fits in a double");
  for (double& score : scores) score -= top;
  result.log_advantage = log_sum(scores);
  std::vector<double> probabilities(scores.size());
  std::ranges::transform(scores, probabilities.begin(),
                         [&](double score) { return std::exp(score - result.log_advantage); });

  std::vector<Index> order = first_columns(std::ssize(fits));
  std::ranges::stable_sort(
      order, {}, [&](Index i) { return rank_key(-scores[i], top, fits[i].model.columns.size()); });
  order.resize(std::min(std::ssize(order), kept.value_or(max_listed_models)));
  result.log_model_count = std::log(static_cast<double>(fits.size()));
  for (const Index i : order) {
    add_to_ranking(problem, std::move(fits[i]), log_priors[i], probabilities[i], result);
  }
  const ScoredModel& best = result.models.front();
  result.log_evidence = best.terms.log_evidence + best.log_prior + result.log_advantage;
  return mix_chains(problem, chains, probabilities);
}

Mixture compare_subsets(const Problem& problem, const SubsetSpace& space, Index kept,
                        Selection& result) {
  Survey survey = result.candidates == Candidates::search ? search_subsets(problem, space, kept)
                                                          : enumerate_subsets(problem, space, kept);
  const double top = survey.leaders.front().score;
  std::ranges::stable_sort(survey.leaders, {}, [&](const Entry& entry) {
    return rank_key(top - entry.score, top, entry.subset.size());
  });
  std::vector<Chain> chains;
  for (const Entry& entry : survey.leaders) {
    const ColumnSet columns = space.columns(entry.subset);
    chains.push_back({columns, {std::ssize(columns)}, entry.setting});
  }
  std::vector<Fit> fits = fit_chains(problem, chains);
  const double log_settings = std::log(static_cast<double>(problem.settings.size()));
  for (std::size_t i = 0; i < fits.size(); ++i) {
    const Entry& entry = survey.leaders[i];
    add_to_ranking(problem, std::move(fits[i]), space.log_prior(entry.subset) - log_settings,
                   std::exp(entry.score - survey.log_total), result);
  }
  const ScoredModel& best = result.models.front();
  result.log_evidence = best.terms.log_evidence + best.log_prior + (survey.log_total - top);
  result.log_advantage = std::max(survey.log_computed - top, 0.0);
  result.log_model_count = space.log_count + log_settings;
  result.inclusion_errors = std::move(survey.inclusion_errors);
  result.normalised = survey.normalised;
  return std::move(survey.mixture);
}

Mixture compare(const Problem& problem, Selection& result) {
  const SelectionOptions& options = problem.options;
  const Index features = problem.regression.features();
  result.candidates = options.candidates;
  if (options.candidates == Candidates::listed) {
    return compare_list(problem, listed_models(options, features), options.kept_models, result);
  }
  std::vector<ColumnSet> groups = group_columns(options.groups, features);
  if (options.candidates == Candidates::nested) {
    return compare_list(problem, nested_models(options, groups), options.kept_models, result);
  }
  const Index count = std::ssize(groups);
  result.candidates = subset_method(options, count);
  const SubsetSpace space(std::move(groups), options, size_limit(problem, count));
  const Index kept = options.kept_models.value_or(default_kept_subsets);
  require(kept <= most_kept_subsets, "n_best", "at most 2^20", static_cast<double>(kept));
  return problem.tuned() ? compare_list(problem, every_subset(space), kept, result)
                         : compare_subsets(problem, space, kept, result);
}

}  // namespace
}  // namespace selection

void require_feasible(const SelectionOptions& options, Index features) {
  const Index kept = options.kept_models.value_or(1);
  const Index scans = options.scans.value_or(1);
  require(kept >= 1, "n_best", "at least 1", static_cast<double>(kept));
  require(scans >= 1 && scans <= 100'000'000, "n_scans", "from 1 to 10^8",
          static_cast<double>(scans));
  if (options.candidates != Candidates::listed && options.candidates != Candidates::nested) {
    selection::subset_method(options,
                             std::ssize(selection::group_columns(options.groups, features)));
  }
}

Selection select(const Statistics& statistics, const SelectionOptions& options,
                 const Execution& execution) {
  require_feasible(options, statistics.features());
  const Regression regression(statistics, options.target, options.fit_intercept);
  if (!(regression.contrasts > 0)) {
    throw InputError(
        "weights count rows, and comparing models with an intercept needs more than 1 sample; "
        "got " +
        to_text(statistics.weight().hi));
  }
  const selection::Problem problem{statistics, regression, options, selection::settings_of(options),
                                   execution};
  Selection result;
  result.n_effective = regression.contrasts;
  result.inclusion_errors.resize(regression.features());
  summarise(selection::compare(problem, result), statistics, regression, options.fit_intercept,
            result);
  const std::vector<double>& inclusion = result.inclusion_probabilities;
  result.crowded =
      options.prior == Prior::g &&
      (result.candidates == Candidates::search || result.candidates == Candidates::subsets) &&
      static_cast<double>(regression.features()) >= regression.contrasts &&
      std::reduce(inclusion.begin(), inclusion.end()) > regression.contrasts / 2;
  return result;
}

}  // namespace pacbayes
