#include "common.hpp"
#include "pacbayes/linear/model_predictions.hpp"

namespace pacbayes::bindings {
namespace {

using Ends = std::pair<double, double>;

// Binds predict(model, clip, values, rows, out, execution), whose `values` has one entry for each
// row or function.
template <class Values, class Predict>
auto clipped(Predict predict) {
  return [predict](const LinearModel& model, Ends clip, const Values& values, py::handle x,
                   int threads) {
    return value_per_row(x, [&](const Rows& rows, double* out) {
      predict(model, {clip.first, clip.second}, span_of(values), rows, out, {threads});
    });
  };
}

}  // namespace

PACBAYES_TOPIC(linear, module) {
  using Self = LinearModel;
  py::class_<Self>(module, "LinearModel")
      .def(py::init([](const Doubles& centre, const Doubles& mean, const Doubles& factor) {
        return Self(to_vector(centre), to_vector(mean), to_matrix(factor));
      }))
      .def_property_readonly("centre", [](const Self& self) { return to_array(self.centre()); })
      .def_property_readonly("mean", [](const Self& self) { return to_array(self.mean()); })
      .def_property_readonly("factor", [](const Self& self) { return to_array(self.factor()); })
      .def_property_readonly("rank", &Self::rank)
      .def("with_spread", &Self::with_spread)
      .def("about", [](const Self& self, const Doubles& at) { return self.about(to_vector(at)); })
      .def("draw", [](const Self& self, const Doubles& z) { return self.draw(span_of(z)); })
      .def(
          "covariance",
          [](const Self& self) { return to_array(without_gil([&] { return self.covariance(); })); })
      .def("predict",
           [](const Self& self, py::handle x, int threads) {
             return value_per_row(x, [&](const Rows& rows, double* out) {
               predict_draws(self, {}, {}, rows, out, {threads});
             });
           })
      .def("moments",
           [](const Self& self, py::handle x, int threads) {
             py::array_t<double> spread(view_rows(x).size());
             const auto fill = [&, spreads = spread.mutable_data()](const Rows& rows, double* out) {
               predict_moments(self, rows, out, spreads, {threads});
             };
             return std::pair(value_per_row(x, fill), spread);
           })
      .def("predict_draws", clipped<Doubles>(predict_draws))
      .def("predict_average", clipped<Doubles>(predict_average))
      .def("predict_chosen", clipped<Indices>(predict_chosen))
      .def("predict_mean_of_draws",
           [](const Self& self, Ends clip, py::handle x, int threads) {
             return value_per_row(x, [&](const Rows& rows, double* out) {
               predict_mean_of_draws(self, {clip.first, clip.second}, rows, out, {threads});
             });
           })
      .def("probabilities",
           [](const Self& self, py::handle data, int threads) {
             const Rows x = view_rows(data);
             py::array_t<double> probabilities({x.size(), Index{2}});
             double* out = probabilities.mutable_data();
             without_gil([&] { class_probabilities(self, x, out, {threads}); });
             return probabilities;
           })
      .def("__reduce__", [](const py::object& self) {
        return py::make_tuple(
            py::type::of(self),
            py::make_tuple(self.attr("centre"), self.attr("mean"), self.attr("factor")));
      });
}

}  // namespace pacbayes::bindings
