#include "pacbayes/regression/posterior.hpp"

#include <string>

#include "pacbayes/linear/effects.hpp"
#include "pacbayes/regression/prediction.hpp"
#include "regression.hpp"

namespace pacbayes::bindings {
namespace {

using Optional = std::optional<double>;
using Array = py::array_t<double>;

PosteriorOptions checked_options(const std::string& prior, Optional prior_variance,
                                 Optional noise_variance, bool fit_intercept, Optional g,
                                 Optional lambda) {
  const PosteriorOptions options{
      prior_named(prior), prior_variance, noise_variance, fit_intercept, g, lambda};
  options.check();
  return options;
}

Posterior solve(const Statistics& statistics, const PosteriorOptions& options, int threads) {
  const WithoutGil released;
  return {statistics, options, {threads}};
}

py::dict describe(const Posterior& posterior, Index target) {
  const TargetFit& fit = posterior.target(target);
  const char* boundaries[] = {nullptr, "no_signal", "no_noise", "constant_target"};
  py::object prior_variance = py::float_(fit.variances.prior);
  if (posterior.options().prior == Prior::ard) prior_variance = to_array(fit.prior_variances());
  return py::dict("coef"_a = to_array(fit.coefficients), "intercept"_a = fit.intercept,
                  "prior_variance"_a = prior_variance, "noise_variance"_a = fit.variances.noise,
                  "log_evidence"_a = fit.terms.log_evidence,
                  "empirical_risk"_a = fit.terms.empirical_risk, "kl"_a = fit.terms.kl,
                  "boundary"_a = boundaries[static_cast<int>(fit.boundary)],
                  "digits"_a = fit.digits);
}

// Allocates two rows x targets arrays, and fills them without the GIL.
template <class Fill>
std::pair<Array, Array> fill_pair(const Posterior& posterior, Index first_rows, Index second_rows,
                                  const Fill& fill) {
  Array first({first_rows, posterior.targets()}), second({second_rows, posterior.targets()});
  double *first_data = first.mutable_data(), *second_data = second.mutable_data();
  {
    const WithoutGil released;
    fill(first_data, second_data);
  }
  return {first, second};
}

template <class Compute>
Array matrix_without_gil(const Compute& compute) {
  return to_array(without_gil(compute));
}

}  // namespace

PACBAYES_TOPIC(posterior, module) {
  module.def("centred_terms",
             [](const std::vector<std::pair<Index, Index>>& pairs, const Doubles& means) {
               std::vector<Term> terms;
               terms.reserve(pairs.size());
               for (const auto& [feature, category] : pairs) terms.push_back({feature, category});
               return matrix_without_gil([&] { return centred_terms(terms, span_of(means)); });
             });
  py::class_<PosteriorOptions>(module, "Options").def(py::init(&checked_options));
  py::class_<Posterior>(module, "Solution")
      .def(py::init(&solve))
      .def("describe", describe)
      .def_property_readonly("n_effective", &Posterior::n_effective)
      .def("covariance",
           [](const Posterior& posterior, Index target) {
             return matrix_without_gil([&] { return posterior.covariance(target); });
           })
      .def("draws",
           [](const Posterior& posterior, Index target, py::handle normals) {
             const Rows rows = view_rows(normals);
             return matrix_without_gil([&] { return posterior.draws(target, rows); });
           })
      .def("predict",
           [](const Posterior& posterior, py::handle x, bool with_spread, int threads) {
             const Rows rows = view_rows(x);
             return fill_pair(posterior, rows.size(), with_spread ? rows.size() : 0,
                              [&](double* mean, double* spread) {
                                predict(posterior, rows, mean, with_spread ? spread : nullptr,
                                        {threads});
                              });
           })
      .def("predict_interval",
           [](const Posterior& posterior, py::handle x, double level, int threads) {
             const Rows rows = view_rows(x);
             return fill_pair(posterior, rows.size(), rows.size(),
                              [&](double* lower, double* upper) {
                                predict_interval(posterior, rows, level, lower, upper, {threads});
                              });
           })
      .def("combination_intervals",
           [](const Posterior& posterior, const Doubles& multipliers, double level) {
             Matrix combinations = to_matrix(multipliers);
             const Index size = combinations.rows();
             return fill_pair(posterior, size, size, [&](double* lower, double* upper) {
               combination_intervals(posterior, std::move(combinations), level, lower, upper);
             });
           })
      .def("coefficient_intervals", [](const Posterior& posterior, double level) {
        const Index size = posterior.features() + 1;
        return fill_pair(posterior, size, size, [&](double* lower, double* upper) {
          coefficient_intervals(posterior, level, lower, upper);
        });
      });
}

}  // namespace pacbayes::bindings
