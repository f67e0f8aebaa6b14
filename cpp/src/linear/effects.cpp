#include "pacbayes/linear/effects.hpp"

#include <map>
#include <numeric>
#include <utility>

#include "pacbayes/base/errors.hpp"

namespace pacbayes {

CentredEffects::CentredEffects(std::vector<EffectLine> lines, std::vector<double> means)
    : lines_(std::move(lines)), means_(std::move(means)) {
  std::map<Index, Index> numbers;
  for (auto& [feature, category] : lines_) {
    if (feature < -1 || feature >= features()) throw InputError("a term's feature does not exist");
    if (category >= 0) category = numbers.emplace(category, std::ssize(numbers)).first->second;
  }
  categories_ = std::ssize(numbers);
}

CentredEffects::CentredEffects(Index features) : means_(features) {
  for (Index j = 0; j < features; ++j) lines_.push_back({j, -1});
}

std::vector<double> CentredEffects::shares(Index category) const {
  std::vector<double> result(features());
  for (const EffectLine line : lines_) {
    if (line.category == category && line.feature >= 0) result[line.feature] = means_[line.feature];
  }
  return result;
}

void CentredEffects::apply(const double* weights, double* effects) const {
  std::vector<double> category_means(categories_);
  for (const auto [feature, category] : lines_) {
    if (feature >= 0 && category >= 0)
      category_means[category] += means_[feature] * weights[feature];
  }
  for (const auto [feature, category] : lines_) {
    *effects++ =
        (feature >= 0 ? weights[feature] : 0) - (category >= 0 ? category_means[category] : 0);
  }
  *effects = std::accumulate(category_means.begin(), category_means.end(), weights[features()]);
}

}  // namespace pacbayes
