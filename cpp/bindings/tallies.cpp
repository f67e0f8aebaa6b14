// pacbayes._core.tallies. The objects hold the GIL while they change, so threads cannot corrupt
// them.

#include "pacbayes/certify/tallies.hpp"

#include <algorithm>
#include <tuple>

#include "common.hpp"
#include "pacbayes/bounds/alarm.hpp"

namespace pacbayes::bindings {

PACBAYES_TOPIC(tallies, module) {
  using Bytes = py::array_t<std::int8_t, py::array::c_style | py::array::forcecast>;
  module.attr("UNCOUNTED") = uncounted;
  module.attr("BETS") = SegmentSums::bets;
  py::class_<SegmentSums>(module, "SegmentSums")
      .def(py::init<>())
      .def("count", [](SegmentSums& self, const Bytes& losses,
                       const Indices& segments) { self.count(span_of(losses), span_of(segments)); })
      .def("add", [](SegmentSums& self, const Doubles& losses,
                     const Indices& segments) { self.add(span_of(losses), span_of(segments)); })
      .def("table", [](const SegmentSums& self) { return to_array(self.table()); });
  py::class_<CellSums>(module, "CellSums")
      .def(py::init<>())
      .def("add",
           [](CellSums& self, const Doubles& losses, const Indices& segments, const Indices& groups,
              const Indices& steps) {
             self.add(span_of(losses), span_of(segments), span_of(groups), span_of(steps));
           })
      .def("table", [](const CellSums& self) { return to_array(self.table()); });
  py::class_<DecimalGrid>(module, "DecimalGrid")
      .def(py::init<int>())
      .def("value", &DecimalGrid::value)
      .def("steps_above", [](const DecimalGrid& self, const Doubles& numbers) {
        Indices steps(numbers.size());
        std::ranges::transform(span_of(numbers), steps.mutable_data(),
                               [&](double number) { return self.step_above(number); });
        return steps;
      });
  module.attr("ALARM_STAKES") = bounds::Alarm{}.wealth.size();
  module.def("watch", [](const decltype(bounds::Alarm::wealth)& wealth, Index seen,
                         const Doubles& losses, double level, double delta) {
    bounds::Alarm alarm{wealth, seen};
    const bool rang = without_gil([&] { return alarm.watch(span_of(losses), level, delta); });
    return std::tuple(alarm.wealth, alarm.seen, rang);
  });
}

}  // namespace pacbayes::bindings
