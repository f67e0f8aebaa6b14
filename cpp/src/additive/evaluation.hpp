#pragma once

#include <optional>
#include <vector>

#include "additive/components.hpp"

namespace pacbayes::additive {

struct Problem {
  const BlockSums& sums;
  const std::vector<Component>& components;
  double contrasts;
  bool known_noise;  // its variance is then 1
  // The variances take this many of the last flat coefficients as known, at their best values.
  Index maximised;
  Execution execution;
};

// Which variances of 0 are taken as least_variance, so that the evidence has a slope there.
enum class Raise { none, singular_groups, all };

// The posterior at some variances, in coordinates where the prior is standard: M = I + T G T', but
// for the flat coordinates, which have no I. Coordinates without variance are left out.
struct Evaluation {
  // Empty if M is too near singular.
  static std::optional<Evaluation> at(const Problem& problem, Variances variances, Raise raise);

  // The sum over a component's levels of their block of I - M^-1, whose trace is the degrees of
  // freedom. With two penalties each coordinate counts by the power `power` of the component's
  // part.
  Matrix freedom(const Problem& problem, Index component, int power = 1) const;
  // A component's part of the precision of one of its coordinates.
  double part(const Problem& problem, Index component, Index level) const;

  Variances variances;  // as raised
  Basis basis;
  std::vector<Index> places;  // of the sums' coordinates among these, or -1
  ArrowheadCholesky factor;
  std::vector<double> mean = {};
  Matrix level_freedom = {};  // freedom() of the eliminated block
  // Rows whose outer products are what knowing the maximised coefficients takes from M^-1.
  Matrix known = {};
  double residual = 0;  // the squared error plus the penalty
  double noise = 1;
  double objective = 0;  // -2 log evidence, but for a constant
};

}  // namespace pacbayes::additive
