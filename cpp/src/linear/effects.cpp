#include "pacbayes/linear/effects.hpp"

#include <iterator>

#include "pacbayes/base/errors.hpp"

namespace pacbayes {

Matrix centred_terms(std::span<const Term> terms, std::span<const double> means) {
  const Index features = std::ssize(means), count = std::ssize(terms);
  Matrix result(count + 1, features + 1);
  result(count, features) = 1;
  for (Index i = 0; i < count; ++i) {
    const auto [feature, category] = terms[i];
    if (feature < -1 || feature >= features) throw InputError("a term's feature does not exist");
    if (feature == -1) continue;
    result(i, feature) += 1;
    if (category < 0) continue;
    result(count, feature) = means[feature];
    for (Index other = 0; other < count; ++other) {
      if (terms[other].category == category) result(other, feature) -= means[feature];
    }
  }
  return result;
}

}  // namespace pacbayes
