#include "pacbayes/rows/splitting.hpp"

#include "common.hpp"

namespace pacbayes::bindings {

PACBAYES_TOPIC(splitting, module) {
  py::class_<Split>(module, "Split")
      .def(py::init<std::uint64_t, Index, std::vector<double>>())
      .def_static("of_groups",
                  [](std::uint64_t seed, const Indices& groups, const std::vector<double>& edges) {
                    return Split(seed, {groups.data(), groups.data() + groups.size()}, edges);
                  })
      .def("parts_of",
           [](const Split& self, Index count) { return to_indices(self.parts_of(0, count)); });
  module.def("row_keys", [](std::uint64_t seed, const Indices& positions) {
    py::array_t<double> keys(positions.size());
    std::transform(positions.data(), positions.data() + positions.size(), keys.mutable_data(),
                   [seed](Index position) { return row_key(seed, position); });
    return keys;
  });
  module.def("smallest_keys", [](std::uint64_t seed, Index offset, Index count, Index size,
                                 double low) {
    return to_indices(without_gil([&] { return smallest_keys(seed, offset, count, size, low); }));
  });
  module.def("digest_rows", [](py::handle x, py::handle y, Index offset, int threads) {
    return on_rows(x, y, [&](const Rows& x_rows, const Rows& y_rows) {
      return digest_rows(y_rows.beside(x_rows), offset, {threads});
    });
  });
}

}  // namespace pacbayes::bindings
