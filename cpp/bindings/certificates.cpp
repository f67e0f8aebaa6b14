#include "common.hpp"
#include "pacbayes/learners.hpp"
#include "pacbayes/risks.hpp"
#include "pacbayes/splitting.hpp"

namespace pacbayes::bindings {
namespace {

py::tuple to_tuple(const Tally& tally) {
  return py::make_tuple(to_array(tally.rows), to_array(tally.losses), to_array(tally.log_products),
                        to_array(tally.by_shift), to_array(tally.by_log_spread));
}

// Calls predict(rows, out) without the GIL.
template <class Predict>
py::array_t<double> predictions(py::handle x, const Predict& predict) {
  const Rows rows = view_rows(x);
  py::array_t<double> out(rows.size());
  without_gil([&, values = out.mutable_data()] { predict(rows, values); });
  return out;
}

// Calls work(x rows, y rows) without the GIL.
template <class Work>
auto on_rows(py::handle x, py::handle y, const Work& work) {
  const Rows x_rows = view_rows(x), y_rows = view_rows(y);
  return without_gil([&] { return work(x_rows, y_rows); });
}

void bind_models(py::module_& module) {
  py::class_<LinearModels>(module, "LinearModels")
      .def(py::init([](const Doubles& centre, const Doubles& functions, double low, double high) {
        return LinearModels(to_vector(centre), to_matrix(functions), {low, high});
      }));
  module.def("predict_average",
             [](const LinearModels& models, const Doubles& weights, py::handle x, int threads) {
               return predictions(x, [&](const Rows& rows, double* out) {
                 predict_average(models, span_of(weights), rows, out, {threads});
               });
             });
  module.def("predict_chosen",
             [](const LinearModels& models, const Indices& choices, py::handle x, int threads) {
               const std::span chosen(choices.data(), choices.size());
               return predictions(x, [&](const Rows& rows, double* out) {
                 predict_chosen(models, chosen, rows, out, {threads});
               });
             });
  module.def("predict_gaussian_draw",
             [](const LinearModels& models, const Doubles& normals, py::handle x, int threads) {
               return predictions(x, [&](const Rows& rows, double* out) {
                 predict_gaussian_draw(models, span_of(normals), rows, out, {threads});
               });
             });
  module.def("predict_gaussian_mean", [](const LinearModels& models, py::handle x, int threads) {
    return predictions(x, [&](const Rows& rows, double* out) {
      predict_gaussian_mean(models, rows, out, {threads});
    });
  });
}

void bind_passes(py::module_& module) {
  module.def("require_targets_within", [](py::handle y, double low, double high) {
    const Rows rows = view_rows(y);
    without_gil([&] { require_targets_within(rows, {low, high}); });
  });
  module.def("statistics_by_part", [](py::handle x, py::handle y, const Split& split, int threads) {
    return on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
      return statistics_by_part(xs, ys, split, {threads});
    });
  });
  module.def("tally_squared_errors", [](const LinearModels& models, py::handle x, py::handle y,
                                        const Split& split, const Doubles& bets, int threads) {
    return to_tuple(on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
      return tally_squared_errors(models, xs, ys, split, span_of(bets), {threads});
    }));
  });
  module.def("tally_misses", [](const LinearModels& models, py::handle x, py::handle y,
                                const Split& split, const Doubles& tolerances, int threads) {
    return to_tuple(on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
      return tally_misses(models, xs, ys, split, span_of(tolerances), {threads});
    }));
  });
  module.def("tally_gaussian",
             [](const LinearModels& models, py::handle x, py::handle y, const Split& split,
                std::optional<double> tolerance, const Doubles& bets, int threads) {
               return to_tuple(on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
                 return tally_gaussian(models, xs, ys, split, tolerance, span_of(bets), {threads});
               }));
             });
  module.def("constant_miss_rate", [](const Doubles& targets, double tolerance) {
    return constant_miss_rate(to_vector(targets), tolerance);
  });
}

void bind_learners(py::module_& module) {
  module.def("learn_functions", [](const Statistics& statistics, const Doubles& centre,
                                   double fallback, bool spread, int threads) {
    return to_array(without_gil(
        [&] { return learn_functions(statistics, span_of(centre), fallback, spread, {threads}); }));
  });
  module.def("tune_for_tolerance", [](const LinearModels& model, py::handle x, py::handle y,
                                      double tolerance, int threads) {
    return to_array(on_rows(x, y, [&](const Rows& xs, const Rows& ys) {
      return tune_for_tolerance(model, xs, ys, tolerance, {threads});
    }));
  });
  module.def("choose_bet", [](const Doubles& pilot, double n, double delta) {
    return choose_bet(span_of(pilot), n, delta);
  });
  module.def("choose_beta", choose_beta);

  py::class_<Whitened>(module, "Whitened")
      .def(py::init([](const Doubles& shift, const Doubles& log_spread) {
        return Whitened{to_vector(shift), to_vector(log_spread)};
      }))
      .def_property_readonly("shift", [](const Whitened& self) { return to_array(self.shift); })
      .def_property_readonly("log_spread",
                             [](const Whitened& self) { return to_array(self.log_spread); })
      .def("kl", &Whitened::kl)
      .def("gradient",
           [](const Whitened& self, const Doubles& by_shift, const Doubles& by_log_spread) {
             return to_array(self.gradient(span_of(by_shift), span_of(by_log_spread)));
           })
      .def("log_density_ratio",
           [](const Whitened& self, const Doubles& normals) {
             return self.log_density_ratio(span_of(normals));
           })
      .def("applied_to", [](const Whitened& self, const Doubles& prior) {
        return to_array(self.applied_to(to_matrix(prior)));
      });
  module.attr("DATA_FREE_PRIORS") = PriorGrid::size;
  module.def("start_data_free", [](const Statistics& statistics, double unit, bool tolerance_loss,
                                   double beta) {
    const auto start =
        without_gil([&] { return start_data_free(statistics, unit, tolerance_loss, beta); });
    return py::make_tuple(to_array(start.prior), start.posterior);
  });
}

}  // namespace

PACBAYES_TOPIC(certificates, module) {
  bind_models(module);
  bind_passes(module);
  bind_learners(module);
}

PACBAYES_TOPIC(splitting, module) {
  module.def("digest_rows", [](py::handle x, py::handle y, Index offset, int threads) {
    return on_rows(x, y, [&](const Rows& x_rows, const Rows& y_rows) {
      return digest_rows(y_rows.beside(x_rows), offset, {threads});
    });
  });
  py::class_<Split>(module, "Split").def(py::init<std::uint64_t, Index, std::vector<double>>());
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
