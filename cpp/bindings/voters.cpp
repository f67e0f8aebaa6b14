// pacbayes._core.voters

#include "pacbayes/certify/voters.hpp"

#include <utility>

#include "common.hpp"

namespace pacbayes::bindings {
namespace {

using Flags = py::array_t<bool, py::array::c_style | py::array::forcecast>;
using Ends = std::pair<double, double>;

template <class Compute>
py::array_t<double> weights_from(const Compute& compute) {
  return to_array(without_gil(compute));
}

voters::Scorecard score_voters(py::handle values, const Doubles& y, std::optional<Ends> range,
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
  {
    const WithoutGil released;
    voters::plurality(rows, span_of(weights), classes,
                      std::span(winners.mutable_data(), rows.size()));
  }
  return winners;
}

py::array_t<double> clipped_average(py::handle predictions, const Doubles& weights, Ends range) {
  const Rows rows = view_rows(predictions);
  py::array_t<double> averages(rows.size());
  {
    const WithoutGil released;
    voters::clipped_average(rows, span_of(weights), {range.first, range.second},
                            std::span(averages.mutable_data(), rows.size()));
  }
  return averages;
}

}  // namespace

PACBAYES_TOPIC(voters, module) {
  py::class_<voters::Scorecard>(module, "Scorecard")
      .def(py::init(&score_voters))
      .def_property_readonly("risks",
                             [](const voters::Scorecard& self) { return to_array(self.risks); })
      .def_property_readonly("counts",
                             [](const voters::Scorecard& self) { return to_array(self.counts); })
      .def_readonly("least_overlap", &voters::Scorecard::least_overlap)
      .def_readonly("zero_one", &voters::Scorecard::zero_one)
      .def("gibbs_risk",
           [](const voters::Scorecard& self, const Doubles& weights) {
             return voters::gibbs_risk(self, span_of(weights));
           })
      .def("tandem_risk",
           [](const voters::Scorecard& self, const Doubles& weights) {
             return voters::tandem_risk(self, span_of(weights));
           })
      .def(
          "soft_erm",
          [](const voters::Scorecard& self, const Doubles& prior, double beta) {
            return weights_from([&] { return voters::soft_erm(self.risks, span_of(prior), beta); });
          })
      .def("minimise_gibbs",
           [](const voters::Scorecard& self, const Doubles& prior, double n, double delta) {
             return weights_from(
                 [&] { return voters::minimise_gibbs(self, span_of(prior), n, delta); });
           })
      .def("minimise_tandem", [](const voters::Scorecard& self, const Doubles& prior,
                                 double delta) {
        return weights_from([&] { return voters::minimise_tandem(self, span_of(prior), delta); });
      });
  module.def("plurality", plurality);
  module.def("clipped_average", clipped_average);
}

}  // namespace pacbayes::bindings
