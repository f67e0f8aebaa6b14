#pragma once

#include <vector>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

// A line of a table of effects: a numeric column, or one level of a category.
struct EffectLine {
  Index feature;   // -1 for a reference level, whose coefficient is 0
  Index category;  // a number that the category's levels share, or -1 for a numeric column
};

// Effects as linear functions of (coefficients, intercept): one for each line, and a last one for
// the intercept. A level loses the mean of its category's coefficients over the rows, and the
// intercept gains it.
class CentredEffects {
 public:
  // `means` are the features' own, so a level's is its share. Throws InputError for a bad line.
  CentredEffects(std::vector<EffectLine> lines, std::vector<double> means);
  // The coefficients and the intercept as they are.
  explicit CentredEffects(Index features);

  Index size() const { return std::ssize(lines_) + 1; }
  Index features() const { return std::ssize(means_); }
  Index categories() const { return categories_; }
  const std::vector<EffectLine>& lines() const { return lines_; }
  // The multipliers of the coefficients in a category's mean.
  std::vector<double> shares(Index category) const;
  // Takes features() + 1 weights, and writes size() effects.
  void apply(const double* weights, double* effects) const;

 private:
  std::vector<EffectLine> lines_;  // with the categories numbered from 0
  std::vector<double> means_;
  Index categories_ = 0;
};

}  // namespace pacbayes
