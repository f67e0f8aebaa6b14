#pragma once

#include <vector>

#include "additive/evaluation.hpp"
#include "additive/quadratic.hpp"

namespace pacbayes::additive {

// One step of all the variances together: the minimum of a quadratic model of the objective, within
// the variances that are allowed. The model's curvature is the average information, scaled so that
// for a strong block by itself the step is MacKay's.
class ScoringStep {
 public:
  ScoringStep(const Problem& problem, const Evaluation& at);

  // The model is poor for two penalties, whose variances do not enter the prior's linearly. This
  // corrects their curvature by the secant from `last`, of which a fraction was taken.
  void learn_from(const ScoringStep& last, double fraction);

  // The rise of the log evidence that the model promises.
  double gain() const { return -model_.value(step_) / 2; }
  double degrees() const { return degrees_; }
  // The variances after a fraction of the step.
  Variances take(double fraction) const;
  // The components that have variance and yet no degrees of freedom.
  const std::vector<Index>& confounded() const { return confounded_; }

 private:
  // A parameter x changes a level's covariance, in the standard coordinates, from I to
  // I + x / (scales scales'). That makes the curvature about the number of levels.
  struct Moving {
    Index component;
    std::vector<double> scales;
    double part;  // with two penalties, the component's typical part of the precision
    double freedom;
    double fit;         // what `freedom` equals at the optimum
    double wanted = 0;  // the relative change that the model asked for, before any correction
  };

  void add_component(const Problem& problem, const Evaluation& at, Index component,
                     std::vector<std::vector<double>>& directions);
  void add_curvature(const Problem& problem, const Evaluation& at,
                     const std::vector<std::vector<double>>& directions);

  // The relative change of a single variance under the step.
  double change(Index m) const;

  Variances variances_;
  std::vector<Moving> moving_;  // one for each of the model's ranges
  std::vector<Index> confounded_;
  Quadratic model_;
  std::vector<double> step_;
  double degrees_ = 0;
};

}  // namespace pacbayes::additive
