// pacbayes._core.voters

#include "pacbayes/certify/voters.hpp"

#include <utility>

#include "common.hpp"

namespace pacbayes::bindings {
namespace {

using voters::Scorecard;
using Flags = py::array_t<bool, py::array::c_style | py::array::forcecast>;
using Ends = std::pair<double, double>;

Scorecard score_voters(py::handle values, const Doubles& y, std::optional<Ends> range,
                       const Flags& counted, bool pairs, int threads) {
  const Rows rows = view_rows(values);
  std::optional<voters::Targets> targets;
  if (range) targets = {span_of(y), {range->first, range->second}};
  const WithoutGil released;
  return voters::score_voters(rows, targets, span_of(counted), pairs, {threads});
}

py::array_t<Index> plurality(py::handle votes, const Doubles& weights, Index classes) {
  const Rows rows = view_rows(votes);
  py::array_t<Index> winners(rows.size());
  const std::span out(winners.mutable_data(), rows.size());
  without_gil([&] { voters::plurality(rows, span_of(weights), classes, out); });
  return winners;
}

py::array_t<double> clipped_average(py::handle predictions, const Doubles& weights, Ends range) {
  return value_per_row(predictions, [&](const Rows& rows, double* out) {
    voters::clipped_average(rows, span_of(weights), {range.first, range.second},
                            std::span(out, rows.size()));
  });
}

}  // namespace

PACBAYES_TOPIC(voters, module) {
  py::class_<Scorecard>(module, "Scorecard")
      .def(py::init(&score_voters))
      .def_property_readonly("risks", [](const Scorecard& self) { return to_array(self.risks); })
      .def_property_readonly("counts", [](const Scorecard& self) { return to_array(self.counts); })
      .def_readonly("least_overlap", &Scorecard::least_overlap)
      .def_readonly("zero_one", &Scorecard::zero_one)
      .def("gibbs_risk",
           [](const Scorecard& self, const Doubles& weights) {
             return voters::gibbs_risk(self, span_of(weights));
           })
      .def("tandem_risk",
           [](const Scorecard& self, const Doubles& weights) {
             return voters::tandem_risk(self, span_of(weights));
           })
      .def("soft_erm",
           [](const Scorecard& self, const Doubles& prior, double beta) {
             return to_array(voters::soft_erm(self.risks, span_of(prior), beta));
           })
      .def("minimise_gibbs",
           [](const Scorecard& self, const Doubles& prior, double n, double delta) {
             return to_array(without_gil(
                 [&] { return voters::minimise_gibbs(self, span_of(prior), n, delta); }));
           })
      .def("minimise_tandem", [](const Scorecard& self, const Doubles& prior, double delta) {
        return to_array(
            without_gil([&] { return voters::minimise_tandem(self, span_of(prior), delta); }));
      });
  module.def("plurality", plurality);
  module.def("clipped_average", clipped_average);
}

}  // namespace pacbayes::bindings
