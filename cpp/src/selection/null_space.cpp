#include "selection/null_space.hpp"

#include <algorithm>
#include <cmath>

namespace pacbayes {

NullSpace::NullSpace(const Regression& regression, const std::vector<Index>& columns)
    : rank_limit_(regression.equations.rank_limit()), involved_(columns.size()) {
  // A row of weight 3 must give what three copies of it give.
  rank_limit_ = std::max(rank_limit_, static_cast<Index>(std::min(regression.contrasts, 1e9)));
  squares_.reserve(columns.size());
  for (const Index column : columns) squares_.push_back(regression.equations(column, column).hi);
}

void NullSpace::add(const ColumnBasis& basis, Index position) {
  if (squares_[position] == 0) return;
  checkpoint();
  ExtendedVector weights(basis.size()), direction(basis.candidates());
  for (Index i = 0; i < basis.size(); ++i) {
    weights.add_multiple(0, basis.vector(i)[position], basis.vector(i), basis.candidates() + 1,
                         basis.size());
  }
  std::vector<Index> support{position};
  direction.set(position, -1.0);
  for (Index a = 0; a < basis.size(); ++a) {
    direction.set(basis.members()[a], weights[a]);
    if (std::abs(weights.hi[a]) > 1e-10) support.push_back(basis.members()[a]);
  }
  if (std::ssize(support) > rank_limit_) return;
  for (const Index member : support) involved_[member] = true;

  project(direction, size());
  double square = 0;
  for (Index j = 0; j < direction.size(); ++j)
    square += squares_[j] * direction.hi[j] * direction.hi[j];
  for (double& entry : direction.hi) entry /= std::sqrt(square);
  directions_.push_back(std::move(direction.hi));
}

void NullSpace::project(ExtendedVector& coefficients, Index count) const {
  for (Index k = 0; k < count; ++k) {
    const std::vector<double>& direction = directions_[k];
    DoubleDouble along;
    for (Index j = 0; j < coefficients.size(); ++j)
      along += coefficients[j] * (squares_[j] * direction[j]);
    for (Index j = 0; j < coefficients.size(); ++j)
      coefficients.set(j, coefficients[j] - along * direction[j]);
  }
}

}  // namespace pacbayes
