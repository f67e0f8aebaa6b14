#include "pacbayes/regression/sweep.hpp"

#include <algorithm>

#include "regression.hpp"

namespace pacbayes::bindings {
namespace {

void update(Sweep& sweep, py::handle x, py::handle y, py::handle weights,
            const std::vector<Index>& stops, int threads) {
  const Rows features = view_rows(x), targets = view_rows(y);
  const bool weighted = !weights.is_none();
  const Rows counts = weighted ? view_rows(weights) : Rows();
  const WithoutGil released;
  sweep.update(features, targets, weighted ? &counts : nullptr, stops, {threads});
}

// Each array has one entry, or for the coefficients one row, a fit.
py::dict results(const Sweep& sweep) {
  const std::vector<PrefixFit>& fits = sweep.fits();
  Matrix coefficients(std::ssize(fits), sweep.statistics().features());
  for (Index i = 0; i < coefficients.rows(); ++i)
    std::ranges::copy(fits[i].coefficients, coefficients.row(i));
  return py::dict(
      "n_effective"_a = each(fits, &PrefixFit::n_effective),
      "log_evidence"_a = each(fits, [](const PrefixFit& fit) { return fit.terms.log_evidence; }),
      "empirical_risk"_a =
          each(fits, [](const PrefixFit& fit) { return fit.terms.empirical_risk; }),
      "kl"_a = each(fits, [](const PrefixFit& fit) { return fit.terms.kl; }),
      "noise_variance"_a = each(fits, &PrefixFit::noise_variance),
      "intercept"_a = each(fits, &PrefixFit::intercept),
      "digits"_a = each(fits, &PrefixFit::digits), "coef"_a = to_array(coefficients));
}

}  // namespace

PACBAYES_TOPIC(sweep, module) {
  py::class_<Sweep>(module, "Sweep")
      .def(py::init([](const PosteriorOptions& options, const std::string& precision) {
        return Sweep(options, precision_named(precision));
      }))
      .def("update", update)
      .def("results", results);
}

}  // namespace pacbayes::bindings
