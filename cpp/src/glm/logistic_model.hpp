// What the stages of a logistic fit share.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/glm/logistic.hpp"

namespace pacbayes::logistic {

using Vector = std::vector<double>;

constexpr double least_intercept_variance = 10;

// The weights that are free, and their prior.
class Model {
 public:
  static constexpr double widest_log_variance = 700;

  Model(const Statistics& statistics, const LogisticOptions& options)
      : statistics_(statistics),
        intercept_(options.intercept),
        shift_(statistics.features()),
        weight_(statistics.weight().hi) {
    const bool centred = intercept_ != Intercept::none;
    statistics.require_solvable(centred);
    for (Index j = 0; j < features(); ++j) {
      if (centred) shift_[j] = statistics.mean(j).hi;
      const double variance = statistics.cross(j, j, centred).hi / weight_;
      if (options.scaled && variance == 0) continue;
      free_.push_back(j);
      spreads_.push_back(std::sqrt(variance));
      unit_precisions_.push_back(options.scaled ? variance : 1.0);
      if (variance == 0) continue;
      const double reach = variance / unit_precisions_.back();
      total_reach_ += reach;
      least_reach_ = std::min(least_reach_, reach);
    }
    if (centred) {
      free_.push_back(features());
      spreads_.push_back(1);
    }
  }

  Index features() const { return std::ssize(shift_); }
  Index size() const { return std::ssize(free_); }
  Index position(Index i) const { return free_[i]; }
  bool varies(Index i) const { return spreads_[i] > 0; }
  bool has_signal() const { return total_reach_ > 0; }

  // From where the rows cannot move the weights to where the prior no longer holds any back.
  std::pair<double, double> log_variance_range() const {
    return {std::max(-widest_log_variance,
                     std::log(1e-3 / std::max(weight_, 1.0)) - std::log(total_reach_)),
            std::min(widest_log_variance, std::log(1e10) - std::log(least_reach_))};
  }

  // A flat intercept has the precision 0 in the fit, and that of the weak prior in the evidence.
  Vector precisions(double prior_variance, bool for_evidence = false) const {
    Vector precisions = unit_precisions_;
    for (double& precision : precisions) precision /= prior_variance;
    if (intercept_ == Intercept::none) return precisions;
    const double weak = 1 / (least_intercept_variance + prior_variance * total_reach_);
    precisions.push_back(intercept_ == Intercept::weak || for_evidence ? weak : 0.0);
    return precisions;
  }

  // The most that one of these weights adds to a typical score.
  double largest_effect(const Vector& weights) const {
    double largest = 0;
    for (Index i = 0; i < size(); ++i) {
      largest = std::max(largest, effect(weights, i));
    }
    return largest;
  }

  double total_weight() const { return weight_; }
  double rows() const { return static_cast<double>(statistics_.rows()); }

  // The mean over the rows of the squared score of the first `count` weights.
  double mean_square_score(const double* weights, Index count) const {
    const bool centred = intercept_ != Intercept::none;
    double sum = 0;
    for (Index i = 0; i < count; ++i) {
      if (free_[i] == features()) return sum + weights[i] * weights[i];
      double row = 0;
      for (Index j = 0; j <= i; ++j) {
        row += (j < i ? 2 : 1) * (statistics_.cross(free_[i], free_[j], centred).hi / weight_) *
               weights[j];
      }
      sum += weights[i] * row;
    }
    return sum;
  }

  double effect(const Vector& weights, Index i) const { return std::abs(weights[i]) * spreads_[i]; }

  LinearModel classifier(const Vector& weights, const Matrix& factor = {}) const {
    Vector mean(features() + 1);
    Matrix full_factor(factor.rows(), features() + 1);
    for (Index i = 0; i < size(); ++i) {
      mean[free_[i]] = weights[i];
      for (Index k = 0; k < factor.rows(); ++k) full_factor(k, free_[i]) = factor(k, i);
    }
    return {shift_, std::move(mean), std::move(full_factor)};
  }

 private:
  const Statistics& statistics_;
  Intercept intercept_;
  Vector shift_;
  double weight_;
  std::vector<Index> free_;
  Vector spreads_;
  Vector unit_precisions_;
  // A column's reach is the variance that it gives a score, per unit of prior variance.
  double total_reach_ = 0;
  double least_reach_ = infinity;
};

// The log loss to second order about some weights. It does not depend on the prior.
struct Quadratic {
  Vector weights;
  double loss = 0;
  Vector gradient;
  Matrix hessian;

  double penalised(const Vector& precisions) const {
    double sum = loss;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      sum += 0.5 * precisions[i] * weights[i] * weights[i];
    }
    return sum;
  }

  // Minus the gradient of the penalised loss, and its Hessian.
  Vector downhill(const Vector& precisions) const {
    Vector result(weights.size());
    for (std::size_t i = 0; i < weights.size(); ++i)
      result[i] = -gradient[i] - precisions[i] * weights[i];
    return result;
  }
  Matrix curvature(const Vector& precisions) const {
    Matrix result = hessian;
    for (Index i = 0; i < result.rows(); ++i) result(i, i) += precisions[i];
    return result;
  }
};

// One pass. With a factor, the terms are averages over the Gaussian that it gives the weights.
inline Quadratic expand(const Model& model, const LogLossPass& pass, Vector weights,
                        const Matrix& factor = {}) {
  const Vector terms = pass(model.classifier(weights, factor));
  const Index all = model.features() + 1;
  if (std::ssize(terms) != 1 + all + triangle_size(all)) {
    throw InputError("the rows changed shape between passes");
  }
  const Index size = model.size();
  Quadratic result{std::move(weights), terms[0], Vector(size), Matrix(size, size)};
  for (Index i = 0; i < size; ++i) {
    result.gradient[i] = terms[1 + model.position(i)];
    for (Index j = 0; j <= i; ++j) {
      result.hessian(i, j) = terms[1 + all + triangle_index(model.position(i), model.position(j))];
    }
  }
  return result;
}

// Moves `at` along a Newton step, halved until the penalised loss falls. False if it never does.
bool descend(const Model& model, const LogLossPass& pass, const Vector& precisions,
             const Vector& step, double decrement, Quadratic& at);

// If some weights put no row on the wrong side and some on the right side, so that the likelihood
// has no maximum: the column that has most part in them. Most fits need no pass for it, or one.
std::optional<Index> separating_column(const Model& model, const LogLossPass& pass, Quadratic at);

// The Gaussian of least KL to the posterior, if Laplace's, which has this mode and precision, is
// far from it.
std::optional<LinearModel> variational_posterior(const Model& model, const LogLossPass& pass,
                                                 const Vector& precisions, Vector mode,
                                                 Matrix precision);

}  // namespace pacbayes::logistic
