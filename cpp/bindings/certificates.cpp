#include "common.hpp"
#include "pacbayes/certify/data_free.hpp"
#include "pacbayes/certify/learners.hpp"

namespace pacbayes::bindings {
namespace {

void bind_risks(py::module_& module) {
  module.def("require_targets_within", [](py::handle y, double low, double high) {
    const Rows rows = view_rows(y);
    without_gil([&] { require_targets_within(rows, {low, high}); });
  });
  module.def("statistics_by_part", [](py::handle x, py::handle y, const Split& split, int threads) {
    return on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
      return statistics_by_part(xs, ys, split, {threads});
    });
  });
  py::class_<GaussianLoss>(module, "GaussianLoss")
      .def_static("squared_error",
                  [](double low, double high) { return GaussianLoss::squared_error({low, high}); })
      .def_static("miss", GaussianLoss::miss)
      .def_static("wrong_sign", GaussianLoss::wrong_sign)
      .def("of_rows", [](const GaussianLoss& loss, const LinearModel& model, py::handle x,
                         py::handle y, int threads) {
        const Rows targets = view_rows(y);
        return value_per_row(x, [&](const Rows& rows, double* out) {
          expected_losses(model, loss, rows, targets, out, {threads});
        });
      });
  module.def("sum_losses", [](const Doubles& losses, const Indices& parts, const Doubles& bets) {
    return to_array(
        without_gil([&] { return sum_losses(span_of(losses), span_of(parts), span_of(bets)); }));
  });
  module.def("constant_miss_rate", [](const Doubles& targets, double tolerance) {
    return constant_miss_rate(to_vector(targets), tolerance);
  });
}

void bind_learners(py::module_& module) {
  module.def(
      "learn_regression", [](const Statistics& sums, double fallback, bool spread, int threads) {
        return without_gil([&] { return learn_regression(sums, fallback, spread, {threads}); });
      });
  module.def("tune_for_tolerance", [](const LinearModel& model, double low, double high,
                                      py::handle x, py::handle y, double tolerance, int threads) {
    return on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
      return tune_for_tolerance(model, {low, high}, xs, ys, tolerance, {threads});
    });
  });
  module.def("choose_bet", [](const Doubles& pilot, double n, double delta) {
    return choose_bet(span_of(pilot), n, delta);
  });
  module.def("choose_beta", choose_beta);
}

void bind_minimiser(py::module_& module) {
  py::class_<Whitened>(module, "Whitened")
      .def(py::init([](const Doubles& shift, const Doubles& log_spread) {
        return Whitened{to_vector(shift), to_vector(log_spread)};
      }))
      .def("kl", &Whitened::kl)
      .def("log_density_ratio",
           [](const Whitened& self, const Doubles& normals) {
             return self.log_density_ratio(span_of(normals));
           })
      .def("applied_to", &Whitened::applied_to);
  using Self = BoundMinimiser;
  py::class_<Self::Result>(module, "Minimum")
      .def_readonly("posterior", &Self::Result::posterior)
      .def_readonly("value", &Self::Result::value);
  py::class_<Self>(module, "BoundMinimiser")
      .def(py::init([](const LinearModel& prior, const GaussianLoss& loss, py::handle x,
                       py::handle y, int threads) {
        return on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
          return Self(prior, loss, xs, ys, {threads});
        });
      }))
      .def("risk", &Self::risk, py::call_guard<WithoutGil>())
      .def("minimise_catoni", &Self::minimise_catoni, py::call_guard<WithoutGil>())
      .def("minimise_seeger", &Self::minimise_seeger, py::call_guard<WithoutGil>());
}

void bind_data_free(py::module_& module) {
  py::class_<DataFreeStart>(module, "DataFreeStart")
      .def_readonly("prior", &DataFreeStart::prior)
      .def_readonly("guesses", &DataFreeStart::guesses);
  module.attr("DATA_FREE_PRIORS") = PriorGrid::size;
  module.def("start_regression", [](py::handle x, py::handle y, double unit, bool tolerance_loss,
                                    double beta, int threads) {
    return on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
      return start_regression(xs, ys, unit, tolerance_loss, beta, {threads});
    });
  });
  module.def("start_classification",
             [](const LinearModel& fit, py::handle x, py::handle y, int threads) {
               return on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
                 return start_classification(fit, xs, ys, {threads});
               });
             });
}

}  // namespace

PACBAYES_TOPIC(certificates, module) {
  bind_risks(module);
  bind_learners(module);
  bind_minimiser(module);
  bind_data_free(module);
}

}  // namespace pacbayes::bindings
