// The extension module: what every topic shares, and then the topics.

#include <algorithm>
#include <map>
#include <string>

#include "common.hpp"
#include "pacbayes/algebra/lapack.hpp"
#include "pacbayes/machine/instruction_set.hpp"
#include "pacbayes/rows/panel.hpp"

namespace pacbayes::bindings {
namespace {

std::map<std::string, void (*)(py::module_&)>& topics() {
  static std::map<std::string, void (*)(py::module_&)> registered;
  return registered;
}

ColumnGroup view_group(const py::array& array) {
  const bool single_precision = array.dtype().equal(py::dtype::of<float>());
  if (!single_precision && !array.dtype().equal(py::dtype::of<double>())) {
    throw InputError("data must be float32 or float64, in this machine's byte order");
  }
  if (array.ndim() != 1 && array.ndim() != 2) {
    throw InputError("data must have one or two dimensions; got " + std::to_string(array.ndim()));
  }
  const bool flat = array.ndim() == 1;
  return {static_cast<const std::byte*>(array.data()), flat ? 1 : array.shape(1), array.strides(0),
          flat ? array.itemsize() : array.strides(1), single_precision};
}

py::array array_of(py::handle block, const char* name, int most_dimensions) {
  const py::object part = block.attr(name);
  if (!py::isinstance<py::array>(part)) throw InputError("data must be NumPy arrays");
  auto array = py::reinterpret_borrow<py::array>(part);
  require(array.ndim() >= 1 && array.ndim() <= most_dimensions, "the number of dimensions",
          "that of its kind of block", static_cast<double>(array.ndim()));
  return array;
}

Integers view_integers(const py::array& array) {
  const py::dtype type = array.dtype();
  const bool is_signed = type.kind() == 'i';
  if ((!is_signed && (type.kind() != 'u' || type.itemsize() == 8)) ||
      !type.attr("isnative").cast<bool>()) {
    throw InputError("codes must be integers other than uint64, in this machine's byte order");
  }
  return {static_cast<const std::byte*>(array.data()), array.strides(0),
          static_cast<int>(type.itemsize()), is_signed};
}

// A group and its number of rows, from an array or one of the classes of _base/blocks.py.
std::pair<ColumnGroup, Index> view_block(py::handle block) {
  if (py::isinstance<py::array>(block)) {
    const auto array = py::reinterpret_borrow<py::array>(block);
    const ColumnGroup group = view_group(array);
    return {group, array.shape(0)};
  }
  const bool sparse = py::hasattr(block, "starts");
  if (!sparse && !py::hasattr(block, "codes")) throw InputError("data must be NumPy arrays");
  const py::array codes = array_of(block, sparse ? "starts" : "codes", 1);
  const Index size = codes.shape(0) - (sparse ? 1 : 0);
  require(size >= 0, "the length of indptr", "at least 1", 0);
  ColumnGroup group = ColumnGroup::category(nullptr, 0);
  if (py::hasattr(block, "values")) {
    const py::array values = array_of(block, "values", sparse ? 1 : 2);
    group = view_group(values);
    group.width = group.columns;
    if (sparse) {
      const py::array indices = array_of(block, "indices", 1);
      group.indices = view_integers(indices);
      group.entries = std::min(indices.shape(0), values.shape(0));
      group.column_stride = std::exchange(group.row_stride, 0);
    } else if (values.shape(0) != size) {
      throw InputError("a band must have one row of values for each code");
    }
  }
  group.layout = sparse ? Layout::sparse : Layout::band;
  group.codes = view_integers(codes);
  group.columns = block.attr("n_columns").cast<Index>();
  return {group, size};
}

py::array_t<double> expanded(py::handle data) {
  const Rows rows = view_rows(data);
  py::array_t<double> result({rows.size(), rows.columns()});
  double* out = result.mutable_data();
  without_gil([&] { expand_rows(rows, out); });
  return result;
}

void raise_pending_signal() {
  const py::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
void translate(std::exception_ptr thrown) {
  const auto python_class = [](const char* name) {
    return py::module_::import("pacbayes._base.errors").attr(name);
  };
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const LocatedError& error) {
    const py::object type = python_class(
        dynamic_cast<const LocatedOverflow*>(&error) ? "LocatedOverflow" : "LocatedError");
    const py::object row = error.row < 0 ? py::object(py::none()) : py::int_(error.row);
    py::set_error(type, type(error.problem, error.array, row, error.columns));
  } catch (const NumericalError& error) {
    py::set_error(python_class("NumericalError"), error.what());
  }
}

// SciPy is imported only when a wide problem needs it. A capsule's name is the routine's C
// signature, which tells a build with 64-bit integers apart.
Lapack scipy_lapack() {
  const py::gil_scoped_acquire held;
  const py::object capsules =
      py::module_::import("scipy.linalg.cython_lapack").attr("__pyx_capi__");
  const auto fetch = [&]<class Routine>(const char* name, Routine& routine) {
    const auto capsule = capsules[name].cast<py::capsule>();
    if (std::string_view(capsule.name()).starts_with("void (char *,") &&
        std::string_view(capsule.name()).ends_with(", int *, int *)")) {
      routine = reinterpret_cast<Routine>(capsule.get_pointer());
    }
  };
  Lapack routines;
  fetch("dsyevd", routines.dsyevd);
  fetch("dgesdd", routines.dgesdd);
  return routines;
}

}  // namespace

Rows view_rows(py::handle data) {
  const py::tuple blocks = py::isinstance<py::tuple>(data) ? py::reinterpret_borrow<py::tuple>(data)
                                                           : py::tuple(py::make_tuple(data));
  std::vector<ColumnGroup> groups;
  Index size = 0;
  for (const py::handle block : blocks) {
    const auto [group, own_size] = view_block(block);
    groups.push_back(group);
    if (groups.size() > 1 && own_size != size) {
      throw InputError("all columns must have the same number of rows");
    }
    size = own_size;
  }
  return {size, std::move(groups)};
}

py::array_t<double> to_array(std::span<const double> values) {
  return py::array_t<double>(std::ssize(values), values.data());
}

py::array_t<double> to_array(const Matrix& matrix) {
  return py::array_t<double>({matrix.rows(), matrix.columns()}, matrix.data());
}

Indices to_indices(const std::vector<Index>& values) {
  return Indices(std::ssize(values), values.data());
}

std::vector<double> to_vector(const Doubles& array) {
  return {array.data(), array.data() + array.size()};
}

Matrix to_matrix(const Doubles& array) {
  require(array.ndim() == 2, "a matrix's number of dimensions", "2", array.ndim());
  Matrix matrix(array.shape(0), array.shape(1));
  std::copy_n(array.data(), array.size(), matrix.data());
  return matrix;
}

WithoutGil::WithoutGil() : interrupts_(raise_pending_signal) {}

bool register_topic(const char* name, void (*bind)(py::module_&)) {
  return topics().emplace(name, bind).second;
}

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate);
  set_lapack_provider(scipy_lapack);
  // As a package, it lets old pickles ask for topics that have been renamed.
  module.attr("__path__") = py::list();

  module.def("instruction_sets", [] {
    std::vector<std::string_view> names;
    for (const InstructionSet set : supported_instruction_sets()) names.push_back(name_of(set));
    return names;
  });
  module.def("default_threads", [] { return Execution{}.workers(4096); });
  module.def("instruction_set", [] { return name_of(active_instruction_set()); });
  module.def("use_instruction_set", use_instruction_set, "name"_a);
  module.def("expanded", expanded, "data"_a);
  module.def(
      "require_finite",
      [](py::handle data, const std::string& array) {
        const Rows rows = view_rows(data);
        const WithoutGil released;
        rows.require_finite(array.c_str());
      },
      "data"_a, "array"_a);

  for (const auto& [name, bind] : topics()) {
    py::module_ submodule = module.def_submodule(name.c_str());
    bind(submodule);
  }
}

}  // namespace pacbayes::bindings
