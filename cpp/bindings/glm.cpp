#include <optional>
#include <tuple>

#include "common.hpp"
#include "pacbayes/glm/logistic.hpp"

namespace pacbayes::bindings {
namespace {

// `read` must outlive it. None gives an empty pass.
LogLossPass as_pass(py::handle read) {
  if (read.is_none()) return {};
  return [read](const LinearModel& classifier) {
    const py::gil_scoped_acquire held;
    return to_vector(read(LinearModel(classifier)).cast<Doubles>());
  };
}

}  // namespace

PACBAYES_TOPIC(glm, module) {
  py::enum_<Intercept>(module, "Intercept")
      .value("none", Intercept::none)
      .value("flat", Intercept::flat)
      .value("weak", Intercept::weak);
  module.def("log_loss_terms", [](const LinearModel& classifier, py::handle data, py::handle y,
                                  py::handle sample_weight, int threads) {
    const Rows x = view_rows(data), labels = view_rows(y);
    const Rows weights = sample_weight.is_none() ? Rows() : view_rows(sample_weight);
    const Rows* given = sample_weight.is_none() ? nullptr : &weights;
    return to_array(
        without_gil([&] { return log_loss_terms(classifier, x, labels, given, {threads}); }));
  });
  module.def(
      "fit_logistic", [](const Statistics& statistics, const py::function& read_rows, bool scaled,
                         std::optional<double> prior_variance, Intercept intercept,
                         double tolerance, bool refine, py::handle read_sample, double share) {
        const LogLossPass pass = as_pass(read_rows);
        const LogisticSample sample{as_pass(read_sample), share};
        const WithoutGil released;
        LogisticFit fit = fit_logistic(
            statistics, pass, {scaled, prior_variance, intercept, tolerance, refine}, sample);
        return std::tuple(std::move(fit.posterior), fit.prior_variance, fit.log_evidence,
                          fit.separating_column);
      });
  module.def("leave_one_out_scores", [](const LinearModel& posterior, py::handle x, py::handle y) {
    return to_array(on_rows(x, y, [&](const Rows& rows, const Rows& labels) {
      return leave_one_out_scores(posterior, rows, labels);
    }));
  });
  module.def("divergence_from_scale_mixture", &divergence_from_scale_mixture);
}

}  // namespace pacbayes::bindings
