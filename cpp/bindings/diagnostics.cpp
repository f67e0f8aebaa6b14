// pacbayes._core.diagnostics. An empty array stands for what a model lacks.

#include "common.hpp"
#include "pacbayes/diagnostics/residuals.hpp"

namespace pacbayes::bindings {

PACBAYES_TOPIC(diagnostics, module) {
  using diagnostics::ClassSums;
  using diagnostics::ErrorSums;
  using Given = const Doubles&;
  py::class_<ErrorSums>(module, "ErrorSums")
      .def(py::init<>())
      .def("add",
           [](ErrorSums& self, Given y, Given predictions, Given lower, Given upper,
              Given log_losses, Given weights, const Indices& segments) {
             self.add({span_of(y), span_of(predictions), span_of(lower), span_of(upper),
                       span_of(log_losses), span_of(weights)},
                      span_of(segments));
           })
      .def("table", [](const ErrorSums& self) { return to_array(self.table()); });
  py::class_<ClassSums>(module, "ClassSums")
      .def(py::init<>())
      .def("add",
           [](ClassSums& self, const Indices& actual, const Indices& predicted, Given chances,
              Given weights, const Indices& segments) {
             const Index classes = chances.ndim() == 2 ? chances.shape(1) : 0;
             self.add(
                 {span_of(actual), span_of(predicted), span_of(chances), span_of(weights), classes},
                 span_of(segments));
           })
      .def("confusion", [](const ClassSums& self) { return to_array(self.confusion()); })
      .def("table", [](const ClassSums& self) { return to_array(self.table()); });

  module.def("mean_squared_error",
             [](const Statistics& statistics, Index target, Given coefficients, bool centred) {
               const auto values = span_of(coefficients);
               return without_gil([&] {
                 return diagnostics::mean_squared_error(statistics, target, values, centred);
               });
             });
  module.def("normal_errors", [](Given residuals, Given variances, double noise, Given pulls) {
    const Index n = residuals.size();
    if (variances.size() != n || (pulls.size() != 0 && pulls.size() != n)) {
      throw InputError("there must be one variance for each residual");
    }
    Matrix out(3, n);
    for (Index i = 0; i < n; ++i) {
      diagnostics::Residual row{residuals.data()[i], variances.data()[i]};
      if (pulls.size() != 0) row = row.left_out(pulls.data()[i]);
      out(0, i) = row.value;
      out(1, i) = std::sqrt(row.variance + noise);
      out(2, i) = row.log_loss(noise);
    }
    return to_array(out);
  });
  for (const auto& [name, find] : {std::pair("growing_spread", &diagnostics::growing_spread),
                                   std::pair("curve", &diagnostics::curve)}) {
    module.def(name, [find = find](Given x, Given residuals) {
      const auto [size, chance] = find(span_of(x), span_of(residuals));
      return std::pair(size, chance);
    });
  }
}

}  // namespace pacbayes::bindings
