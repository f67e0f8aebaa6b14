#include "pacbayes/regression/point_estimates.hpp"

#include "regression.hpp"

namespace pacbayes::bindings {
namespace {

py::dict to_dict(const std::vector<PointEstimate>& estimates, Index features) {
  Matrix coefficients(std::ssize(estimates), features);
  for (Index i = 0; i < coefficients.rows(); ++i) {
    std::copy_n(estimates[i].model.mean().data(), features, coefficients.row(i));
  }
  return py::dict(
      "coef"_a = to_array(coefficients), "intercept"_a = each(estimates, &PointEstimate::intercept),
      "centre"_a = to_array(estimates.at(0).model.centre()),
      "level"_a = each(estimates, [](const PointEstimate& e) { return e.model.mean().back(); }),
      "mean_squared_error"_a = each(estimates, &PointEstimate::mean_squared_error),
      "digits"_a = each(estimates, &PointEstimate::digits));
}

}  // namespace

PACBAYES_TOPIC(point_estimates, module) {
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
