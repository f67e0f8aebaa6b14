#include "common.hpp"
#include "pacbayes/terms/importance.hpp"
#include "pacbayes/terms/search.hpp"

namespace pacbayes::bindings {
namespace {

using terms::Code;
using Codes = py::array_t<Code, py::array::c_style | py::array::forcecast>;
using Bins = py::array_t<std::uint8_t, py::array::c_style | py::array::forcecast>;
using Slopes = py::array_t<double, py::array::c_style>;
// The codes, the number of columns, and the values if they are not all 1.
using BandArrays = std::tuple<Codes, Index, std::optional<Doubles>>;
// Each row's cell, and for each resolution the cells' places and the number of functions.
using AxisArrays = std::pair<Bins, std::vector<std::pair<Doubles, Index>>>;

void require_shapes(bool agree) {
  if (!agree) throw InputError("the arrays of an additive design do not agree in shape");
}

template <class Value>
py::array_t<Value> owning_array(std::vector<Value>&& values) {
  auto* const kept = new std::vector<Value>(std::move(values));
  const py::capsule owner(kept, [](void* p) { delete static_cast<std::vector<Value>*>(p); });
  return py::array_t<Value>(std::ssize(*kept), kept->data(), owner);
}

py::tuple sparse_arrays(terms::SparseEntries entries) {
  return py::make_tuple(owning_array(std::move(entries.starts)),
                        owning_array(std::move(entries.indices)),
                        owning_array(std::move(entries.values)));
}

template <class Fill>
Codes code_per_row(const Doubles& x, const Fill& fill) {
  Codes codes(x.size());
  without_gil([&, out = codes.mutable_data()] { fill(out); });
  return codes;
}

template <class Fill>
py::tuple band_per_row(const Doubles& x, Index width, const Fill& fill) {
  py::array_t<double> values({Index{x.size()}, width});
  double* const out = values.mutable_data();
  return py::make_tuple(code_per_row(x, [&](Code* codes) { fill(codes, out); }), values);
}

terms::BinnedRows view_bins(const Bins& bins) {
  require_shapes(bins.ndim() == 2);
  return {bins.data(), bins.shape(1), bins.shape(0)};
}

terms::Residuals view_residuals(Slopes& slopes, const Doubles& curvatures) {
  require_shapes(slopes.size() == curvatures.size());
  return {std::span(slopes.mutable_data(), slopes.size()), span_of(curvatures)};
}

// A row for each condition: its rule, its column, and 1 for each bin that meets it.
constexpr Index condition_size = 2 + terms::most_bins;

std::vector<terms::Rule> to_rules(const Codes& table) {
  require_shapes(table.ndim() == 2 && table.shape(1) == condition_size);
  std::vector<terms::Rule> rules;
  for (Index i = 0; i < table.shape(0); ++i) {
    const Code* row = table.data(i, 0);
    if (row[0] == std::ssize(rules)) rules.emplace_back();
    require_shapes(row[0] >= 0 && row[0] + Index{1} == std::ssize(rules));
    auto& [column, bins] = rules.back().emplace_back();
    column = row[1];
    for (Index bin = 0; bin < terms::most_bins; ++bin) bins[bin] = row[2 + bin] != 0;
  }
  return rules;
}

py::array to_table(const std::vector<terms::Rule>& rules) {
  std::vector<Code> table;
  for (Code r = 0; r < std::ssize(rules); ++r) {
    for (const auto& [column, bins] : rules[r]) {
      table.insert(table.end(), {r, static_cast<Code>(column)});
      for (Index bin = 0; bin < terms::most_bins; ++bin) table.push_back(bins[bin]);
    }
  }
  return owning_array(std::move(table)).reshape({Index{-1}, condition_size});
}

void bind_bases(py::module_& module) {
  module.def("level_codes", [](const Doubles& x, const Doubles& levels, Code blank, int threads) {
    return code_per_row(x, [&](Code* codes) {
      terms::level_codes(span_of(x), span_of(levels), blank, codes, {threads});
    });
  });
  module.def("bin_codes", [](const Doubles& x, const Doubles& edges, int threads) {
    return code_per_row(
        x, [&](Code* codes) { terms::bin_codes(span_of(x), span_of(edges), codes, {threads}); });
  });
  module.def("hat_rows", [](const Doubles& x, const Doubles& knots, const Doubles& places,
                            bool blank, int threads) {
    return band_per_row(x, 2, [&](Code* codes, double* values) {
      terms::hat_rows(span_of(x), span_of(knots), span_of(places), blank, codes, values, {threads});
    });
  });
  module.def("cubic_rows",
             [](const Doubles& x, const Doubles& knots, bool cyclic, bool blank, int threads) {
               require_shapes(knots.size() >= 8);
               const terms::CubicSpline spline{span_of(knots), cyclic, blank};
               return band_per_row(x, spline.width(), [&](Code* codes, double* values) {
                 spline.rows(span_of(x), codes, values, {threads});
               });
             });
  module.def("product_rows", [](const std::vector<BandArrays>& factors, Index rows,
                                const Indices& cells, int threads) {
    std::vector<terms::BandView> bands;
    for (const auto& [codes, columns, values] : factors) {
      require_shapes(codes.size() == rows &&
                     (!values || (values->ndim() == 2 && values->shape(0) == rows)));
      bands.push_back({codes.data(), values ? values->data() : nullptr,
                       values ? values->shape(1) : 1, columns});
    }
    return sparse_arrays(
        without_gil([&] { return terms::product_rows(bands, rows, span_of(cells), {threads}); }));
  });
  module.def("rule_rows", [](const Bins& bins, const Codes& conditions, int threads) {
    const auto binned = view_bins(bins);
    const auto rules = to_rules(conditions);
    return sparse_arrays(without_gil([&] { return rule_rows(binned, rules, {threads}); }));
  });
}

void bind_search(py::module_& module) {
  module.def(
      "find_pairs",
      [](const std::vector<AxisArrays>& arrays,
         const std::vector<std::pair<Index, Index>>& candidates, Slopes slopes,
         const Doubles& curvatures, Index most_pairs, Index most_columns, double least_gain,
         double column_cost, int threads) {
        const auto residuals = view_residuals(slopes, curvatures);
        std::vector<terms::Axis> axes;
        for (const auto& [cells, resolutions] : arrays) {
          require_shapes(cells.size() == slopes.size());
          axes.push_back({cells.data(), {}});
          for (const auto& [places, functions] : resolutions) {
            axes.back().resolutions.push_back({to_vector(places), functions});
          }
        }
        for (const auto& [a, b] : candidates) {
          require_shapes(std::min(a, b) >= 0 && std::max(a, b) < std::ssize(axes));
        }
        const terms::PairSearch search{most_pairs, most_columns, least_gain, column_cost};
        py::list found;
        for (const terms::Pair& pair : without_gil(
                 [&] { return find_pairs(axes, candidates, residuals, search, {threads}); })) {
          found.append(py::make_tuple(pair.first, pair.second, pair.first_resolution,
                                      pair.second_resolution, pair.gain, to_indices(pair.cells)));
        }
        return found;
      },
      "axes"_a, "candidates"_a, "slopes"_a.noconvert(), "curvatures"_a, py::kw_only(),
      "most_pairs"_a, "most_columns"_a, "least_gain"_a, "column_cost"_a, "threads"_a);
  module.def(
      "find_rules",
      [](const Bins& bins, const std::vector<bool>& ordered, Slopes slopes,
         const Doubles& curvatures, Index taught_rows, Index most_rules, Index most_conditions,
         Index leaves, Index patience, double least_gain, double doubt, double row_curvature,
         int threads) {
        const auto binned = view_bins(bins);
        const auto residuals = view_residuals(slopes, curvatures);
        require_shapes(binned.rows == slopes.size() && binned.columns == std::ssize(ordered) &&
                       leaves > 0 && taught_rows >= 0 && taught_rows <= binned.rows);
        const terms::RuleSearch search{taught_rows, most_rules, most_conditions, leaves,
                                       patience,    least_gain, doubt,           row_curvature};
        return to_table(
            without_gil([&] { return find_rules(binned, ordered, residuals, search, {threads}); }));
      },
      "bins"_a, "ordered"_a, "slopes"_a.noconvert(), "curvatures"_a, py::kw_only(), "taught_rows"_a,
      "most_rules"_a, "most_conditions"_a, "leaves"_a, "patience"_a, "least_gain"_a, "doubt"_a,
      "row_curvature"_a, "threads"_a);
}

}  // namespace

PACBAYES_TOPIC(terms, module) {
  bind_bases(module);
  bind_search(module);
  module.def("combination_variance",
             [](const Statistics& statistics, Index first, const Doubles& coefficients) {
               require_shapes(first >= 0 && first + coefficients.size() <= statistics.columns());
               return without_gil([&] {
                 return terms::combination_variance(statistics, first, span_of(coefficients));
               });
             });
}

}  // namespace pacbayes::bindings
