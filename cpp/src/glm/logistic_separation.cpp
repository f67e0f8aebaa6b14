// Separated classes: how to tell, and the Gaussian that then serves better than Laplace's.

#include "glm/logistic_model.hpp"
#include "pacbayes/algebra/dense_cholesky.hpp"

namespace pacbayes::logistic {
namespace {

// A Gaussian over the weights, and what a pass finds under it.
struct Candidate {
  Matrix precision;
  Matrix factor;
  Quadratic expected;
  double divergence;  // its KL to the posterior, less a constant
};

Candidate assess(const Model& model, const LogLossPass& pass, const Vector& precisions, Vector mean,
                 Matrix precision, const DenseCholesky& cholesky) {
  Matrix factor = cholesky.inverse_factor();
  Quadratic expected = expand(model, pass, std::move(mean), factor);
  double divergence = expected.penalised(precisions) + cholesky.log_determinant() / 2;
  for (Index k = 0; k < model.size(); ++k) {
    for (Index i = 0; i <= k; ++i) divergence += precisions[i] * factor(k, i) * factor(k, i) / 2;
  }
  return {std::move(precision), std::move(factor), std::move(expected), divergence};
}

// At the best Gaussian the precision is the curvature's average, as it is for Laplace's if the loss
// is quadratic. Comparing them pivot by pivot finds one poor direction among many good ones.
bool is_nearly_quadratic(const Candidate& laplace, const Vector& precisions) {
  constexpr double most_ratio = 1.5;
  const auto average = DenseCholesky::factorise(laplace.expected.curvature(precisions));
  if (!average) return true;  // No step could be taken.
  const Matrix factor = average->inverse_factor();
  for (Index i = 0; i < factor.rows(); ++i) {
    if (std::pow(laplace.factor(i, i) / factor(i, i), 2) > most_ratio) return false;
  }
  return true;
}

// A natural-gradient step. At length 1 it is Newton's, on the averaged loss.
std::optional<Candidate> step_from(const Model& model, const LogLossPass& pass,
                                   const Vector& precisions, const Candidate& from, double length) {
  Matrix precision(model.size(), model.size());
  const Index entries = model.size() * model.size();
  add_multiple(1 - length, from.precision.data(), precision.data(), entries);
  add_multiple(length, from.expected.curvature(precisions).data(), precision.data(), entries);
  const auto cholesky = DenseCholesky::factorise(precision);
  if (!cholesky) return std::nullopt;
  Vector mean = from.expected.weights;
  add_multiple(length, cholesky->solve(from.expected.downhill(precisions)).data(), mean.data(),
               model.size());
  return assess(model, pass, precisions, std::move(mean), std::move(precision), *cholesky);
}

}  // namespace

// Newton's method on the likelihood alone. A step that moves no score by 1 leaves every row's
// linearised residual with its own sign, and those residuals are orthogonal to the columns, which
// rules separation out. Under separation the steps stay long while their gains vanish.
std::optional<Index> separating_column(const Model& model, const LogLossPass& pass, Quadratic at) {
  constexpr int max_steps = 100, idle_steps_needed = 3;
  const double least_gain = model.total_weight() * std::max(1e-4 / model.rows(), 1e-11);
  const Vector flat(model.size());
  for (int steps = 0, idle_steps = 0; steps < max_steps; ++steps) {
    Vector damping(model.size());  // for dependent and constant columns
    for (Index i = 0; i < model.size(); ++i) {
      damping[i] =
          model.varies(i) && at.hessian(i, i) > 0 ? 1e-12 * at.hessian(i, i) : model.total_weight();
    }
    const auto cholesky = DenseCholesky::factorise(at.curvature(damping));
    if (!cholesky) break;
    const Vector downhill = at.downhill(flat), step = cholesky->solve(downhill);
    if (model.rows() * model.mean_square_score(step.data(), model.size()) < 0.25) break;
    const double decrement = dot(step.data(), downhill.data(), model.size());
    idle_steps = decrement < least_gain ? idle_steps + 1 : 0;
    if (idle_steps == idle_steps_needed) {
      Index most = 0;
      for (Index i = 0; i < model.size() && model.position(i) < model.features(); ++i) {
        if (model.effect(step, i) > model.effect(step, most)) most = i;
      }
      return model.position(most);
    }
    if (!descend(model, pass, flat, step, decrement, at)) break;
  }
  return std::nullopt;
}

std::optional<LinearModel> variational_posterior(const Model& model, const LogLossPass& pass,
                                                 const Vector& precisions, Vector mode,
                                                 Matrix precision) {
  constexpr int max_passes = 200;
  constexpr double least_gain = 1e-4;  // in nats, for a whole step
  const auto cholesky = DenseCholesky::factorise(precision);
  if (!cholesky) return std::nullopt;
  Candidate best =
      assess(model, pass, precisions, std::move(mode), std::move(precision), *cholesky);
  if (is_nearly_quadratic(best, precisions)) return std::nullopt;
  double length = 0.5;
  for (int passes = 0, idle_steps = 0; passes < max_passes && idle_steps < 2 && length > 1e-9;
       ++passes) {
    std::optional<Candidate> next = step_from(model, pass, precisions, best, length);
    if (!next || !(next->divergence <= best.divergence)) {
      length /= 2;
      continue;
    }
    idle_steps = best.divergence - next->divergence < least_gain * length ? idle_steps + 1 : 0;
    best = std::move(*next);
    length = std::min(1.25 * length, 0.9);
  }
  return model.classifier(best.expected.weights, best.factor);
}

}  // namespace pacbayes::logistic
