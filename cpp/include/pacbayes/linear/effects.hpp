#pragma once

#include <span>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

// A line of a table of effects: a numeric column, or one level of a category.
struct Term {
  Index feature;   // -1 for a reference level, whose coefficient is 0
  Index category;  // a number that the category's levels share, or -1 for a numeric column
};

// Each term's effect and then the intercept, as rows of multipliers of (coefficients, intercept).
// A level loses the mean of its category's coefficients over the rows, and the intercept gains it.
// `means` are the features' own, so a level's is its share. Throws InputError for a bad feature.
Matrix centred_terms(std::span<const Term> terms, std::span<const double> means);

}  // namespace pacbayes
