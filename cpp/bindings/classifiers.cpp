#include <optional>
#include <tuple>

#include "common.hpp"
#include "pacbayes/gibbs_classifier.hpp"
#include "pacbayes/logistic.hpp"
#include "pacbayes/margin.hpp"

namespace pacbayes::bindings {
namespace {

GaussianClassifier make_classifier(const Doubles& shift, const Doubles& mean,
                                   const Doubles& factor) {
  return {to_vector(shift), to_vector(mean), to_matrix(factor)};
}

void bind_classifier(py::module_& module) {
  using Self = GaussianClassifier;
  py::class_<Self>(module, "GaussianClassifier")
      .def(py::init(&make_classifier), "shift"_a, "mean"_a, "factor"_a)
      .def_property_readonly("shift", [](const Self& self) { return to_array(self.shift()); })
      .def_property_readonly("mean", [](const Self& self) { return to_array(self.mean()); })
      .def_property_readonly("factor", [](const Self& self) { return to_array(self.factor()); })
      .def_property_readonly("rank", &Self::rank)
      .def("with_spread", &Self::with_spread)
      .def("unshifted", &Self::unshifted)
      .def(
          "covariance",
          [](const Self& self) { return to_array(without_gil([&] { return self.covariance(); })); })
      .def("scores",
           [](const Self& self, py::handle data, const std::optional<Doubles>& noise, int threads) {
             const Rows x = view_rows(data);
             if (noise && noise->size() != x.size()) throw InputError("noise needs a value a row");
             py::array_t<double> scores(x.size());
             double* out = scores.mutable_data();
             const double* draws = noise ? noise->data() : nullptr;
             without_gil([&] { score_rows(self, x, draws, out, {threads}); });
             return scores;
           })
      .def("probabilities",
           [](const Self& self, py::handle data, int threads) {
             const Rows x = view_rows(data);
             py::array_t<double> probabilities({x.size(), Index{2}});
             double* out = probabilities.mutable_data();
             without_gil([&] { class_probabilities(self, x, out, {threads}); });
             return probabilities;
           })
      .def("count_errors",
           [](const Self& self, py::handle data, py::handle y, bool logistic, std::uint64_t seed,
              Index offset, double lowest_key, int threads) {
             const Rows x = view_rows(data), labels = view_rows(y);
             const WithoutGil released;
             const ErrorCount count =
                 count_errors(self, logistic ? LabelRule::logistic : LabelRule::sign, x, labels,
                              {seed, offset, lowest_key}, {threads});
             return std::pair(count.errors, count.rows);
           })
      .def("__reduce__", [](const py::object& self) {
        return py::make_tuple(
            py::type::of(self),
            py::make_tuple(self.attr("shift"), self.attr("mean"), self.attr("factor")));
      });
}

void bind_logistic(py::module_& module) {
  py::enum_<Intercept>(module, "Intercept")
      .value("none", Intercept::none)
      .value("flat", Intercept::flat)
      .value("weak", Intercept::weak);
  module.def("log_loss_terms", [](const GaussianClassifier& classifier, py::handle data,
                                  py::handle y, py::handle sample_weight, int threads) {
    const Rows x = view_rows(data), labels = view_rows(y);
    const Rows weights = sample_weight.is_none() ? Rows() : view_rows(sample_weight);
    const Rows* given = sample_weight.is_none() ? nullptr : &weights;
    return to_array(
        without_gil([&] { return log_loss_terms(classifier, x, labels, given, {threads}); }));
  });
  module.def("fit_logistic", [](const Statistics& statistics, const py::function& read_rows,
                                bool scaled, std::optional<double> prior_variance,
                                Intercept intercept, double tolerance, bool refine) {
    const LogLossPass pass = [&](const GaussianClassifier& classifier) {
      const py::gil_scoped_acquire held;
      return to_vector(read_rows(GaussianClassifier(classifier)).cast<Doubles>());
    };
    const WithoutGil released;
    LogisticFit fit =
        fit_logistic(statistics, pass, {scaled, prior_variance, intercept, tolerance, refine});
    return std::tuple(std::move(fit.posterior), fit.prior_variance, fit.log_evidence,
                      fit.separating_column);
  });
  module.def("leave_one_out_error",
             [](const GaussianClassifier& posterior, py::handle data, py::handle y) {
               const Rows x = view_rows(data), labels = view_rows(y);
               return without_gil([&] { return leave_one_out_error(posterior, x, labels); });
             });
  module.def("divergence_from_scale_mixture", &divergence_from_scale_mixture);
}

void bind_gibbs(py::module_& module) {
  py::class_<GibbsPosterior>(module, "GibbsPosterior")
      .def_readonly("classifier", &GibbsPosterior::classifier)
      .def_property_readonly("divergence", &GibbsPosterior::divergence)
      .def("draw", [](const GibbsPosterior& self, const Doubles& noise) {
        DrawnClassifier drawn = draw_classifier(self, span_of(noise));
        return std::pair(std::move(drawn.classifier), drawn.divergence);
      });
  module.attr("narrowest_spread") = learnt_prior_components[0].spread;
  module.def("catoni_beta", &catoni_beta);
  for (const auto& [name, minimise] : {std::pair("minimise_catoni_bound", &minimise_catoni_bound),
                                       std::pair("minimise_kl_bound", &minimise_kl_bound)}) {
    module.def(name, [call = minimise](const GaussianClassifier& start, py::handle data,
                                       py::handle y, double constant, int threads) {
      const Rows x = view_rows(data), labels = view_rows(y);
      return without_gil([&] { return call(start, x, labels, constant, {threads}); });
    });
  }
}

void bind_margin(py::module_& module) {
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

}  // namespace

PACBAYES_TOPIC(classifiers, module) {
  bind_classifier(module);
  bind_logistic(module);
  bind_gibbs(module);
  bind_margin(module);
}

}  // namespace pacbayes::bindings
