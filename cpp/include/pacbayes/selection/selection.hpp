#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {

using ColumnSet = std::vector<Index>;

// The most groups of columns whose subsets are enumerated.
constexpr Index max_enumerated_groups = 30;
// The same when every model's variances are fitted, which costs a decomposition each.
constexpr Index max_tuned_groups = 16;
// The most pairs of a listed model and a point of the grid.
constexpr Index max_listed_models = Index{1} << 22;

enum class Candidates {
  automatic,  // subsets if they are quick, and otherwise search
  subsets,    // every subset of the groups
  search,     // the same models, sampled
  nested,     // the first 0, 1, 2, ... groups
  listed,     // SelectionOptions::models
};

enum class ModelPrior {
  uniform,        // all models are equally likely
  beta_binomial,  // all sizes are equally likely, and so are the models of one size
  inclusion,      // the groups enter independently, with one probability or one for each column
  weights,        // one weight for each nested or listed model
};

struct SelectionOptions {
  Candidates candidates = Candidates::automatic;
  std::vector<ColumnSet> models;
  // Empty, or a label for each column. Columns with one label enter and leave together.
  std::vector<Index> groups;

  Prior prior = Prior::g;
  // The values of a grid, whose points are equally likely. For Prior::g, prior_variances holds g.
  // An empty list leaves the variance out, as in PosteriorOptions, for each model separately.
  std::vector<double> prior_variances;
  std::vector<double> noise_variances;
  ModelPrior model_prior = ModelPrior::uniform;
  std::vector<double> model_prior_values;

  Index target = 0;
  bool fit_intercept = true;
  std::optional<Index> kept_models;  // by default 20 subsets, or all nested or listed models
  std::optional<Index> scans;        // of the search, over all chains, after burn-in
  std::uint64_t seed = 0;
};

struct ScoredModel {
  ColumnSet columns;  // increasing
  double log_prior = 0;
  double probability = 0;
  // Under Prior::g with no given noise variance, log_evidence integrates that variance out, and the
  // other terms are at variances.noise.
  EvidenceTerms terms;
  Variances variances;  // prior is g for Prior::g, and the mean over the columns for Prior::ard
  std::vector<double> coefficients;  // one for each of `columns`
  double intercept = 0;
};

struct Selection {
  std::vector<ScoredModel> models;  // the most probable, in order
  std::vector<double> inclusion_probabilities;
  std::vector<double> inclusion_errors;  // the search's standard errors; otherwise zeros

  // The mean and covariance of the mixture of all models' posteriors, for a new observation: the
  // last row of the factor is the spread of one at the centre.
  LinearModel average{{}, {0.0}};
  std::vector<double> coefficient_deviations;
  double intercept = 0;
  double noise_variance = 0;

  double log_evidence = 0;  // ln of the sum of prior times evidence; the search estimates it
  // The part of that sum which was computed, not estimated, less ln of the best model's term.
  double log_advantage = 0;
  double log_model_count = 0;
  double n_effective = 0;
  Candidates candidates = Candidates::subsets;  // never automatic

  double digits = 0;       // a rough count of correct digits in the best model
  ColumnSet dependent;     // columns that add nothing to earlier ones in a kept model
  bool crowded = false;    // the probable models have nearly as many columns as there are rows
  bool normalised = true;  // false if the search revisited too few models to estimate the sum
};

// Throws InputError if that many features have too many subsets for these options. It needs no
// rows.
void require_feasible(const SelectionOptions& options, Index features);

// Compares and averages linear models, from the statistics alone. No bit of the result depends on
// the number of threads. Throws InputError for bad options or too many models, before any work.
Selection select(const Statistics& statistics, const SelectionOptions& options,
                 const Execution& execution = {});

}  // namespace pacbayes
