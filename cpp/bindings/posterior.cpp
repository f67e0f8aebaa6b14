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

// Each target's description and line, and n_effective; or None.
py::object fit_wide_rows(py::handle x, py::handle y, py::handle weights,
                         const PosteriorOptions& options, int threads) {
  const auto counts = weights.is_none() ? std::nullopt : std::optional(view_rows(weights));
  const auto posterior = on_rows(x, y, [&](const Rows& features, const Rows& targets) {
    return Posterior::of_wide_rows(features, targets, counts ? &*counts : nullptr, options,
                                   {threads});
  });
  if (!posterior) return py::none();
  py::list fits, lines;
  for (Index k = 0; k < posterior->targets(); ++k) {
    fits.append(describe(*posterior, k));
    lines.append(posterior->model(k, false));
  }
  return py::make_tuple(fits, lines, posterior->n_effective());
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
  py::class_<CentredEffects>(module, "CentredEffects")
      .def(py::init<Index>())
      .def(py::init([](const std::vector<std::pair<Index, Index>>& pairs, const Doubles& means) {
        std::vector<EffectLine> lines;
        lines.reserve(pairs.size());
        for (const auto& [feature, category] : pairs) lines.push_back({feature, category});
        return CentredEffects(std::move(lines), to_vector(means));
      }))
      .def("apply", [](const CentredEffects& effects, const Doubles& given) {
        const Matrix weights = to_matrix(given);
        require(weights.columns() == effects.features() + 1, "the number of weights",
                "one more than that of features", weights.columns());
        Matrix result(weights.rows(), effects.size());
        for (Index k = 0; k < weights.rows(); ++k) effects.apply(weights.row(k), result.row(k));
        return to_array(result);
      });
  py::class_<PosteriorOptions>(module, "Options").def(py::init(&checked_options));
  module.def("fit_wide_rows", fit_wide_rows);
  py::class_<Posterior>(module, "Solution")
      .def(py::init(&solve))
      .def("describe", describe)
      .def_property_readonly("n_effective", &Posterior::n_effective)
      .def_property_readonly(
          "is_eliminated",
          [](const Posterior& posterior) { return posterior.target(0).levels != nullptr; })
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
      .def("effect_intervals",
           [](const Posterior& posterior, const CentredEffects& effects, double level) {
             return fill_pair(posterior, effects.size(), effects.size(),
                              [&](double* lower, double* upper) {
                                effect_intervals(posterior, effects, level, lower, upper);
                              });
           });
}

}  // namespace pacbayes::bindings
