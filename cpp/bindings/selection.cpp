// Model selection and point estimates. Results cross as dictionaries of numbers and arrays.

#include "pacbayes/selection/selection.hpp"

#include <map>
#include <string>

#include "common.hpp"
#include "pacbayes/regression/point_estimates.hpp"

namespace pacbayes::bindings {
namespace {

template <class Enum>
Enum named(const std::string& name, const std::map<std::string, Enum>& choices) {
  const auto found = choices.find(name);
  if (found == choices.end()) throw InputError("there is no option called " + name);
  return found->second;
}

template <class Item, class Read>
py::array_t<double> each(const std::vector<Item>& items, const Read& read) {
  std::vector<double> values(items.size());
  std::ranges::transform(items, values.begin(), read);
  return to_array(values);
}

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
  const LinearPredictor& average = result.average;
  return py::dict(
      "models"_a = to_dict(result.models),
      "inclusion_probabilities"_a = to_array(result.inclusion_probabilities),
      "inclusion_errors"_a = to_array(result.inclusion_errors),
      "centre"_a = to_array(average.centre), "level"_a = average.level,
      "coef"_a = to_array(average.coefficients), "factor"_a = to_array(average.factor),
      "base_variance"_a = average.base_variance,
      "coef_std"_a = to_array(result.coefficient_deviations), "intercept"_a = result.intercept,
      "noise_variance"_a = result.noise_variance, "log_evidence"_a = result.log_evidence,
      "log_advantage"_a = result.log_advantage, "log_model_count"_a = result.log_model_count,
      "n_effective"_a = result.n_effective, "exact"_a = result.candidates != Candidates::search,
      "digits"_a = result.digits, "dependent"_a = to_indices(result.dependent),
      "crowded"_a = result.crowded, "normalised"_a = result.normalised);
}

py::dict to_dict(const std::vector<PointEstimate>& estimates, Index features) {
  Matrix coefficients(std::ssize(estimates), features);
  for (Index i = 0; i < coefficients.rows(); ++i) {
    std::ranges::copy(estimates[i].predictor.coefficients, coefficients.row(i));
  }
  return py::dict(
      "coef"_a = to_array(coefficients), "intercept"_a = each(estimates, &PointEstimate::intercept),
      "centre"_a = to_array(estimates.at(0).predictor.centre),
      "level"_a = each(estimates, [](const PointEstimate& e) { return e.predictor.level; }),
      "mean_squared_error"_a = each(estimates, &PointEstimate::mean_squared_error),
      "digits"_a = each(estimates, &PointEstimate::digits));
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
  options.prior = named<Prior>(given["prior"].cast<std::string>(), {{"g", Prior::g},
                                                                    {"isotropic", Prior::isotropic},
                                                                    {"scaled", Prior::scaled},
                                                                    {"ard", Prior::ard}});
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

  module.def(
      "predict", [](py::handle x, const Doubles& centre, double level, const Doubles& coef,
                    const std::optional<Doubles>& factor, double base_variance, int threads) {
        const Rows rows = view_rows(x);
        const LinearPredictor predictor{to_vector(centre), level, to_vector(coef),
                                        factor ? to_matrix(*factor) : Matrix(), base_variance};
        py::array_t<double> mean(rows.size());
        py::array_t<double> spread(factor ? rows.size() : 0);
        double* means = mean.mutable_data();
        double* spreads = factor ? spread.mutable_data() : nullptr;
        without_gil([&] { predict(predictor, rows, means, spreads, {threads}); });
        return py::make_tuple(mean, spread);
      });

  module.def("posterior_modes",
             [](const Statistics& statistics, const std::string& name, double prior_variance,
                double noise_variance, bool fit_intercept, bool scale_columns, int threads) {
               const auto prior = named<PointPrior>(name, {{"flat", PointPrior::flat},
                                                           {"gaussian", PointPrior::gaussian},
                                                           {"laplace", PointPrior::laplace}});
               const auto estimates = without_gil([&] {
                 return posterior_modes(statistics, prior, prior_variance, noise_variance,
                                        {fit_intercept, scale_columns}, {threads});
               });
               return to_dict(estimates, statistics.features());
             });

  module.def("lasso_alphas", [](const Statistics& statistics, Index target, Index count,
                                double last_fraction, bool fit_intercept, bool scale_columns) {
    return to_array(without_gil([&] {
      return lasso_alphas(statistics, target, count, last_fraction, {fit_intercept, scale_columns});
    }));
  });

  module.def("lasso_path", [](const Statistics& statistics, Index target, const Doubles& given,
                              bool fit_intercept, bool scale_columns) {
    const std::vector<double> alphas = to_vector(given);
    const auto estimates = without_gil(
        [&] { return lasso_path(statistics, target, alphas, {fit_intercept, scale_columns}); });
    return to_dict(estimates, statistics.features());
  });
}

}  // namespace pacbayes::bindings
