// What the topics of Gaussian regression share.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "common.hpp"
#include "pacbayes/regression/posterior.hpp"

namespace pacbayes::bindings {

template <class Enum>
Enum named(const std::string& name, const std::map<std::string, Enum>& choices) {
  const auto found = choices.find(name);
  if (found == choices.end()) throw InputError("there is no option called " + name);
  return found->second;
}

// An array of read(item) for each item.
template <class Item, class Read>
py::array_t<double> each(const std::vector<Item>& items, const Read& read) {
  std::vector<double> values(items.size());
  std::ranges::transform(items, values.begin(), read);
  return to_array(values);
}

inline Precision precision_named(const std::string& name) {
  return named<Precision>(name, {{"auto", Precision::automatic},
                                 {"double", Precision::fast},
                                 {"extended", Precision::extended}});
}

inline Prior prior_named(const std::string& name) {
  return named<Prior>(name, {{"g", Prior::g},
                             {"isotropic", Prior::isotropic},
                             {"scaled", Prior::scaled},
                             {"ard", Prior::ard}});
}

}  // namespace pacbayes::bindings
