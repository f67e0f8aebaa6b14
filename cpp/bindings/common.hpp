#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>
#include <vector>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes::bindings {

namespace py = pybind11;
using py::literals::operator""_a;

// A small argument, converted to contiguous doubles if need be. Data goes through view_rows.
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;
using Indices = py::array_t<Index, py::array::c_style | py::array::forcecast>;

// Views, without copying, a float32 or float64 array of one or two dimensions, or a tuple of such
// arrays side by side (_arrays.Columns.blocks). `data` must outlive the view.
Rows view_rows(py::handle data);

py::array_t<double> to_array(std::span<const double> values);
py::array_t<double> to_array(const Matrix& matrix);
Indices to_indices(const std::vector<Index>& values);
std::vector<double> to_vector(const Doubles& array);
Matrix to_matrix(const Doubles& array);

template <class Array>
auto span_of(const Array& array) {
  return std::span(array.data(), array.size());
}

// Releases the GIL while it lives, and lets Ctrl-C through at each checkpoint().
class WithoutGil {
 public:
  WithoutGil();

 private:
  py::gil_scoped_release released_;
  InterruptScope interrupts_;
};

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

// Calls work(x rows, y rows) without the GIL.
template <class Work>
auto on_rows(py::handle x, py::handle y, const Work& work) {
  const Rows x_rows = view_rows(x), y_rows = view_rows(y);
  return without_gil([&] { return work(x_rows, y_rows); });
}

// Calls fill(rows, out) without the GIL, and returns what it wrote.
template <class Fill>
py::array_t<double> value_per_row(py::handle x, const Fill& fill) {
  const Rows rows = view_rows(x);
  py::array_t<double> out(rows.size());
  without_gil([&, values = out.mutable_data()] { fill(rows, values); });
  return out;
}

bool register_topic(const char* name, void (*bind)(py::module_&));

}  // namespace pacbayes::bindings

// Defines the submodule pacbayes._core.<name>. Use it inside namespace pacbayes::bindings.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define PACBAYES_TOPIC(name, module)                                                    \
  static void bind_##name(py::module_& module);                                         \
  [[maybe_unused]] static const bool name##_topic = register_topic(#name, bind_##name); \
  void bind_##name(py::module_& module)
// NOLINTEND(bugprone-macro-parentheses)
