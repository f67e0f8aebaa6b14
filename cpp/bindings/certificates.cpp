#include "common.hpp"
#include "pacbayes/splitting.hpp"

namespace pacbayes::bindings {
namespace {

using Indices = py::array_t<Index, py::array::c_style | py::array::forcecast>;

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

Indices to_indices(const std::vector<Index>& rows) {
  return Indices(std::ssize(rows), rows.data());
}

}  // namespace

PACBAYES_TOPIC(splitting, module) {
  module.def("row_keys", [](std::uint64_t seed, const Indices& positions) {
    py::array_t<double> keys(positions.size());
    std::transform(positions.data(), positions.data() + positions.size(), keys.mutable_data(),
                   [seed](Index position) { return row_key(seed, position); });
    return keys;
  });
  module.def("rows_between",
             [](std::uint64_t seed, Index offset, Index count, double low, double high) {
               require(count >= 0, "count", "at least 0", static_cast<double>(count));
               const Split split(seed, offset, {low, high});
               return to_indices(without_gil([&] { return split.deal(0, count); }).front());
             });
  module.def("smallest_keys", [](std::uint64_t seed, Index offset, Index count, Index size) {
    return to_indices(without_gil([&] { return smallest_keys(seed, offset, count, size); }));
  });
}

}  // namespace pacbayes::bindings
