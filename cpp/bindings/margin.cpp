#include "pacbayes/certify/margin.hpp"

#include "common.hpp"

namespace pacbayes::bindings {

PACBAYES_TOPIC(margin, module) {
  module.def("normalised_margins", [](const Doubles& coefficients, double intercept,
                                      double constant, py::handle data, py::handle y, int threads) {
    const Rows x = view_rows(data), labels = view_rows(y);
    return to_array(without_gil([&] {
      return normalised_margins(span_of(coefficients), intercept, constant, x, labels, {threads});
    }));
  });
  module.def("margin_errors", [](const Doubles& margins, double scale) {
    return without_gil([&] { return margin_errors(span_of(margins), scale); });
  });
  module.def("margin_divergence", &margin_divergence);
  module.def("best_margin_scale", [](const Doubles& margins, double rows, double delta) {
    return without_gil([&] { return best_margin_scale(span_of(margins), rows, delta); });
  });
}

}  // namespace pacbayes::bindings
