// Model selection. Results cross as dictionaries of numbers and arrays.

#include "pacbayes/selection/selection.hpp"

#include <string>

#include "common.hpp"
#include "regression.hpp"

namespace pacbayes::bindings {
namespace {

py::dict to_dict(const std::vector<ScoredModel>& models) {
  std::vector<Index> sizes;
  std::vector<Index> columns;
  std::vector<double> coefficients;
  for (const ScoredModel& model : models) {
    sizes.push_back(std::ssize(model.columns));
    columns.insert(columns.end(), model.columns.begin(), model.columns.end());
    coefficients.insert(coefficients.end(), model.coefficients.begin(), model.coefficients.end());
  }
  return py::dict(
      "sizes"_a = to_indices(sizes), "columns"_a = to_indices(columns),
      "coef"_a = to_array(coefficients), "intercept"_a = each(models, &ScoredModel::intercept),
      "probability"_a = each(models, &ScoredModel::probability),
      "log_prior"_a = each(models, &ScoredModel::log_prior),
      "log_evidence"_a = each(models, [](const ScoredModel& m) { return m.terms.log_evidence; }),
      "empirical_risk"_a =
          each(models, [](const ScoredModel& m) { return m.terms.empirical_risk; }),
      "kl"_a = each(models, [](const ScoredModel& m) { return m.terms.kl; }),
      "prior_variance"_a = each(models, [](const ScoredModel& m) { return m.variances.prior; }),
      "noise_variance"_a = each(models, [](const ScoredModel& m) { return m.variances.noise; }));
}

py::dict to_dict(const Selection& result) {
  return py::dict(
      "models"_a = to_dict(result.models),
      "inclusion_probabilities"_a = to_array(result.inclusion_probabilities),
      "inclusion_errors"_a = to_array(result.inclusion_errors), "average"_a = result.average,
      "coef_std"_a = to_array(result.coefficient_deviations), "intercept"_a = result.intercept,
      "noise_variance"_a = result.noise_variance, "log_evidence"_a = result.log_evidence,
      "log_advantage"_a = result.log_advantage, "log_model_count"_a = result.log_model_count,
      "n_effective"_a = result.n_effective, "exact"_a = result.candidates != Candidates::search,
      "digits"_a = result.digits, "dependent"_a = to_indices(result.dependent),
      "crowded"_a = result.crowded, "normalised"_a = result.normalised);
}

SelectionOptions read_options(const py::kwargs& given) {
  SelectionOptions options;
  const auto read = [&]<class Value>(const char* name, Value& value) {
    value = given[name].cast<Value>();
  };
  options.candidates =
      named<Candidates>(given["candidates"].cast<std::string>(), {{"auto", Candidates::automatic},
                                                                  {"subsets", Candidates::subsets},
                                                                  {"search", Candidates::search},
                                                                  {"nested", Candidates::nested},
                                                                  {"listed", Candidates::listed}});
  options.prior = prior_named(given["prior"].cast<std::string>());
  options.model_prior = named<ModelPrior>(given["model_prior"].cast<std::string>(),
                                          {{"uniform", ModelPrior::uniform},
                                           {"beta-binomial", ModelPrior::beta_binomial},
                                           {"inclusion", ModelPrior::inclusion},
                                           {"weights", ModelPrior::weights}});
  read("models", options.models);
  read("groups", options.groups);
  read("prior_variances", options.prior_variances);
  read("noise_variances", options.noise_variances);
  read("model_prior_values", options.model_prior_values);
  read("target", options.target);
  read("fit_intercept", options.fit_intercept);
  read("kept_models", options.kept_models);
  read("scans", options.scans);
  read("seed", options.seed);
  return options;
}

}  // namespace

PACBAYES_TOPIC(selection, module) {
  module.def("select", [](const Statistics& statistics, int threads, const py::kwargs& given) {
    const SelectionOptions options = read_options(given);
    return to_dict(without_gil([&] { return select(statistics, options, {threads}); }));
  });

  module.def("require_feasible", [](Index features, const py::kwargs& given) {
    require_feasible(read_options(given), features);
  });
}

}  // namespace pacbayes::bindings
