#include <array>
#include <bit>

#include "common.hpp"
#include "pacbayes/additive/blocks.hpp"
#include "pacbayes/additive/families.hpp"
#include "pacbayes/algebra/products.hpp"

namespace pacbayes::bindings {
namespace {

using Codes = py::array_t<std::int32_t, py::array::c_style | py::array::forcecast>;

template <class Array>
auto copy_of(const Array& array) {
  return std::vector(array.data(), array.data() + array.size());
}

// The constructor's arguments, but for the first. The corner goes as its lower triangle.
py::dict covariance_parts(const BlockCovariance& self) {
  const ArrowheadInverse& inverse = self.inverse();
  const Index size = inverse.corner.rows();
  py::array_t<double> corner(size * (size + 1) / 2);
  for (Index i = 0; i < size; ++i) {
    std::copy_n(inverse.corner.row(i), i + 1, corner.mutable_data() + i * (i + 1) / 2);
  }
  const Border& border = inverse.border;
  return py::dict("columns"_a = to_indices(self.columns()), "shifts"_a = to_array(self.shifts()),
                  "scale"_a = self.scale(), "width"_a = inverse.width,
                  "diagonal"_a = to_array(inverse.diagonal), "starts"_a = to_indices(border.starts),
                  "entries"_a = to_indices({border.columns.begin(), border.columns.end()}),
                  "values"_a = to_array(border.values), "corner"_a = corner);
}

BlockCovariance covariance_from(Index features, const py::dict& parts) {
  const auto doubles = [&](const char* name) { return copy_of(parts[name].cast<Doubles>()); };
  const auto triangle = parts["corner"].cast<Doubles>();
  const auto size = static_cast<Index>(std::sqrt(2 * triangle.size()));
  if (size * (size + 1) / 2 != triangle.size())
    throw InputError("the covariance is not a triangle");
  Matrix corner(size, size);
  for (Index i = 0; i < size; ++i)
    std::copy_n(triangle.data() + i * (i + 1) / 2, i + 1, corner.row(i));
  mirror_lower(corner);
  Border border{copy_of(parts["starts"].cast<Indices>()), copy_of(parts["entries"].cast<Codes>()),
                doubles("values")};
  return {
      features,
      copy_of(parts["columns"].cast<Indices>()),
      doubles("shifts"),
      {{parts["width"].cast<Index>(), doubles("diagonal"), std::move(border), std::move(corner)}},
      parts["scale"].cast<double>()};
}

void bind_blocks(py::module_& module) {
  py::class_<BlockCovariance>(module, "BlockCovariance")
      .def(py::init(&covariance_from))
      .def("parts", covariance_parts)
      .def("variances",
           [](const BlockCovariance& self, py::handle x, double multiple, const Doubles& centre,
              int threads) {
             return value_per_row(x, [&](const Rows& rows, double* out) {
               self.variances(rows, multiple, span_of(centre), out, {threads});
             });
           })
      .def("__reduce__", [](const py::object& object) {
        const auto& self = object.cast<const BlockCovariance&>();
        return py::make_tuple(py::type::of(object),
                              py::make_tuple(self.features(), covariance_parts(self)));
      });
  using Given = std::tuple<Index, Index, bool, std::vector<Doubles>, Index, bool, Doubles>;
  module.def("fit_blocks", [](const Statistics& statistics, const std::vector<Given>& given,
                              bool intercept, double tolerance, int max_steps, bool revive,
                              bool newton_step, bool covariance, int threads) {
    std::vector<Block> blocks;
    for (const auto& [first, size, flat, penalties, width, correlated, start] : given) {
      blocks.push_back({first, size, flat, {}, width, correlated, copy_of(start)});
      for (const Doubles& penalty : penalties)
        blocks.back().penalties.push_back(to_matrix(penalty));
    }
    BlockFit fit = without_gil([&] {
      return fit_blocks(statistics, blocks,
                        {intercept, tolerance, max_steps, revive, newton_step, covariance},
                        {threads});
    });
    py::list results;
    for (const BlockResult& block : fit.blocks) {
      results.append(
          py::make_tuple(to_array(block.ratios), block.degrees, block.boundary, block.confounded));
    }
    return py::dict("weights"_a = to_array(fit.coefficients),
                    "covariance"_a = std::move(fit.covariance), "blocks"_a = results,
                    "dependent"_a = fit.dependent, "noise_variance"_a = fit.noise_variance,
                    "squared_error"_a = fit.squared_error, "n_effective"_a = fit.contrasts,
                    "empirical_risk"_a = fit.risk, "kl"_a = fit.kl, "flat_kl"_a = fit.flat_kl,
                    "steps"_a = fit.steps, "factorisations"_a = fit.factorisations,
                    "converged"_a = fit.converged, "exact_fit"_a = fit.exact);
  });
}

void bind_families(py::module_& module) {
  py::enum_<Family>(module, "Family")
      .value("poisson", Family::poisson)
      .value("negative_binomial", Family::negative_binomial)
      .value("binomial", Family::binomial)
      .value("multinomial", Family::multinomial);
  using Totals = FamilyTotals;
  using Packed = std::array<double, sizeof(Totals) / sizeof(double)>;
  py::class_<Totals>(module, "FamilyTotals")
      .def_readonly("weight", &Totals::weight)
      .def_readonly("count", &Totals::count)
      .def_readonly("loss", &Totals::loss)
      .def_readonly("deviance", &Totals::deviance)
      .def_readonly("mistakes", &Totals::mistakes)
      .def_readonly("squared_error", &Totals::squared_error)
      .def_readonly("moved", &Totals::moved)
      .def_readonly("largest_move", &Totals::largest_move)
      .def_readonly("excess_slope", &Totals::excess_slope)
      .def("next_excess", &Totals::next_excess)
      .def("__add__", [](Totals self, const Totals& other) { return self += other; })
      .def(py::pickle([](const Totals& self) { return std::bit_cast<Packed>(self); },
                      [](Packed packed) { return std::bit_cast<Totals>(packed); }));
  module.def("working_rows", [](std::tuple<Family, Index, double, double, double, double> given,
                                const std::array<Doubles, 6>& arrays, int threads) {
    const auto state = std::apply([](auto... part) { return FamilyState{part...}; }, given);
    const auto rows =
        std::apply([](const auto&... array) { return FamilyRows{span_of(array)...}; }, arrays);
    py::array_t<double> out({Index{3}, state.scores, std::ssize(rows.y)});
    const Index each = out.size() / 3;
    const Totals totals = without_gil([&, values = out.mutable_data()] {
      return working_rows(state, rows, values, values + each, values + 2 * each, {threads});
    });
    return py::make_tuple(totals, out);
  });
}

}  // namespace

PACBAYES_TOPIC(additive, module) {
  bind_blocks(module);
  bind_families(module);
}

}  // namespace pacbayes::bindings
