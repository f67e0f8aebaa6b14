// Python sees Statistics as immutable, so that a model and a thread can each hold one safely.

#include "pacbayes/statistics/statistics.hpp"

#include <optional>
#include <string>

#include "regression.hpp"

namespace pacbayes::bindings {
namespace {

Statistics updated(const Statistics& statistics, py::handle x, py::handle y, py::handle weights,
                   const std::string& precision, int threads) {
  const Rows features = view_rows(x), targets = view_rows(y);
  const auto counts = weights.is_none() ? std::nullopt : std::optional(view_rows(weights));
  const WithoutGil released;
  return statistics.updated(features, targets, counts ? &*counts : nullptr,
                            precision_named(precision), {threads});
}

Statistics from_values(Index features, Index targets, const Doubles& values) {
  return Statistics::from_values(features, targets,
                                 {values.data(), static_cast<std::size_t>(values.size())});
}

}  // namespace

PACBAYES_TOPIC(statistics, module) {
  module.attr("MAX_COLUMNS") = max_columns;
  module.attr("MAX_LEVELS") = max_levels;
  module.attr("MANY_LEVELS") = many_levels;
  module.def("require_shape", [](Index features, Index targets, Index largest_category) {
    require_within_limits(features, targets, kept_apart({0, largest_category}));
  });
  py::class_<Statistics>(module, "Sums")
      .def(py::init<>())
      .def(py::init(&from_values))
      .def("updated", updated)
      .def("merged",
           [](const Statistics& first, const Statistics& second) {
             const WithoutGil released;
             Statistics sum = first;
             sum.merge(second);
             return sum;
           })
      .def(
          "remap",
          [](const Statistics& statistics, const std::vector<Index>& features,
             const std::vector<Index>& targets, std::optional<std::pair<Index, Index>> largest) {
            std::optional<LevelRange> apart;
            if (largest) apart = kept_apart({largest->first, largest->second});
            return without_gil([&] { return statistics.remap(features, targets, apart); });
          },
          "features"_a, "targets"_a, "largest_category"_a = py::none())
      .def("with_levels_apart",
           [](const Statistics& statistics, Index first, Index count) {
             return without_gil([&] { return statistics.with_levels_apart({first, count}); });
           })
      .def("mean_of_present", &Statistics::mean_of_present)
      .def("filled",
           [](const Statistics& statistics, const std::vector<std::pair<Index, double>>& values) {
             return without_gil([&] { return statistics.filled(values); });
           })
      .def("decayed",
           [](const Statistics& statistics, double factor) {
             return without_gil([&] { return statistics.decayed(factor); });
           })
      .def_property_readonly("levels",
                             [](const Statistics& statistics) {
                               return std::pair(statistics.levels().range.first,
                                                statistics.levels().range.count);
                             })
      .def("moments",
           [](const Statistics& statistics) {
             std::vector<double> means, deviations;
             for (Index j = 0; j < statistics.columns(); ++j) {
               means.push_back(statistics.mean(j).hi);
               deviations.push_back(statistics.standard_deviation(j));
             }
             return std::pair(to_array(means), to_array(deviations));
           })
      .def("values", [](const Statistics& statistics) { return to_array(statistics.values()); })
      .def_property_readonly("features", &Statistics::features)
      .def_property_readonly("targets", &Statistics::targets)
      .def_property_readonly("rows", &Statistics::rows)
      .def_property_readonly("weight",
                             [](const Statistics& statistics) { return statistics.weight().hi; })
      .def("__reduce__", [](const Statistics& statistics) {
        return py::make_tuple(py::type::of<Statistics>(),
                              py::make_tuple(statistics.features(), statistics.targets(),
                                             to_array(statistics.values())));
      });
}

}  // namespace pacbayes::bindings
