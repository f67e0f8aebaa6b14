#include <optional>

#include "common.hpp"
#include "pacbayes/linear/sandwich.hpp"
#include "pacbayes/regression/estimates.hpp"

namespace pacbayes::bindings {
namespace {

// `given` is a CentredEffects, or the matrix of some contrasts.
template <class Fit, class Which>
py::tuple estimates_of(const Fit& fit, Which which, py::handle given, double level) {
  const auto of = [&](const auto& functions) {
    return without_gil([&] { return estimate(fit, which, functions, level); });
  };
  const Estimates found = py::isinstance<CentredEffects>(given)
                              ? of(given.cast<const CentredEffects&>())
                              : of(Contrasts{to_matrix(given.cast<Doubles>())});
  return py::make_tuple(to_array(found.values), to_array(found.standard_errors),
                        to_array(found.lower), to_array(found.upper));
}

}  // namespace

PACBAYES_TOPIC(inference, module) {
  module.def("posterior_estimates", &estimates_of<Posterior, Index>);
  module.def("student_estimates", &estimates_of<LinearModel, double>);
  module.def("gaussian_of", [](const Posterior& posterior, Index target) {
    return without_gil([&] { return posterior.model(target, true); });
  });
  py::class_<SandwichSums>(module, "SandwichSums")
      .def(py::init<LinearModel, std::optional<double>, int>())
      .def("add",
           [](SandwichSums& sums, py::handle x, py::handle y, py::handle sample_weight,
              const Indices& clusters, int threads) {
             const Rows weights = sample_weight.is_none() ? Rows() : view_rows(sample_weight);
             const Rows* given = sample_weight.is_none() ? nullptr : &weights;
             on_rows(x, y, [&](const Rows& rows, const Rows& targets) {
               sums.add(rows, targets, given, span_of(clusters), {threads});
             });
           })
      .def("totals",
           [](const SandwichSums& sums) {
             const SandwichSums::Totals& totals = sums.totals();
             return py::make_tuple(totals.weight, totals.residuals, totals.loss, totals.exact_rows,
                                   to_array(totals.coordinates), sums.clusters());
           })
      .def("meat",
           [](const SandwichSums& sums) {
             return to_array(without_gil([&] { return sums.meat(); }));
           })
      .def("information", [](const SandwichSums& sums) { return to_array(sums.information()); });
}

}  // namespace pacbayes::bindings
