#include "pacbayes/algebra/minimise.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <utility>

namespace pacbayes {
namespace {

using Vector = std::vector<double>;

double inner_product(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Vector plus_multiple(Vector a, double factor, const Vector& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

struct Secant {
  Vector step;
  Vector gradient_change;
  double curvature;
};

// The two-loop recursion: the estimated inverse Hessian times the gradient.
Vector precondition(Vector gradient, const std::deque<Secant>& history) {
  Vector factors(history.size());
  for (std::size_t k = history.size(); k-- > 0;) {
    factors[k] = inner_product(history[k].step, gradient) / history[k].curvature;
    gradient = plus_multiple(std::move(gradient), -factors[k], history[k].gradient_change);
  }
  const double scale =
      history.empty() ? 1 / std::sqrt(inner_product(gradient, gradient))
                      : history.back().curvature / inner_product(history.back().gradient_change,
                                                                 history.back().gradient_change);
  for (double& entry : gradient) entry *= scale;
  for (std::size_t k = 0; k < history.size(); ++k) {
    const double back = inner_product(history[k].gradient_change, gradient) / history[k].curvature;
    gradient = plus_multiple(std::move(gradient), factors[k] - back, history[k].step);
  }
  return gradient;
}

struct Probe {
  double at;
  double value;
};

// The vertex of the parabola through three points; not finite if they lie on a line.
double vertex(Probe left, Probe middle, Probe right) {
  const double a = (middle.at - left.at) * (middle.value - right.value);
  const double b = (middle.at - right.at) * (middle.value - left.value);
  return middle.at - 0.5 * ((middle.at - left.at) * a - (middle.at - right.at) * b) / (a - b);
}

}  // namespace

Vector minimise_smooth(const SmoothFunction& function, Vector start, int max_steps,
                       double tolerance) {
  constexpr std::size_t memory = 12;
  constexpr int max_halvings = 25;
  constexpr int patience = 3;
  Vector point = std::move(start);
  Vector gradient(point.size());
  double value = function(point, gradient);
  std::deque<Secant> history;
  for (int step = 0, stalled = 0; step < max_steps && stalled < patience; ++step) {
    const Vector uphill = precondition(gradient, history);
    const double slope = inner_product(uphill, gradient);
    if (!(slope > 0) || !std::isfinite(slope)) break;
    Vector trial;
    Vector trial_gradient(point.size());
    double trial_value = value;
    bool accepted = false;
    for (int halvings = 0; halvings < max_halvings && !accepted; ++halvings) {
      const double length = std::ldexp(1.0, -halvings);
      trial = plus_multiple(point, -length, uphill);
      trial_value = function(trial, trial_gradient);
      accepted = trial_value <= value - 1e-4 * length * slope;
    }
    if (!accepted) break;
    Secant secant{plus_multiple(trial, -1, point), plus_multiple(trial_gradient, -1, gradient), 0};
    secant.curvature = inner_product(secant.step, secant.gradient_change);
    if (secant.curvature > 0) {
      history.push_back(std::move(secant));
      if (history.size() > memory) history.pop_front();
    } else {
      history.clear();  // on a concave stretch old curvature would keep the steps short
    }
    stalled = value - trial_value < tolerance * std::abs(value) ? stalled + 1 : 0;
    point = std::move(trial);
    gradient = std::move(trial_gradient);
    value = trial_value;
  }
  return point;
}

double minimise_scalar(const std::function<double(double)>& function, const ScalarSearch& search) {
  const auto probe = [&](double at) {
    at = std::clamp(at, search.low, search.high);
    return Probe{at, function(at)};
  };
  Probe middle = probe(search.start);
  double step = search.step;
  Probe right = middle.at < search.high ? probe(middle.at + step) : middle;
  Probe left = middle;
  if (!(right.value < middle.value) && middle.at > search.low) left = probe(middle.at - step);
  while (right.value < middle.value || left.value < middle.value) {
    step *= 2;
    if (right.value < middle.value) {
      left = std::exchange(middle, right);
      if (middle.at < search.high) right = probe(middle.at + step);
    } else {
      right = std::exchange(middle, left);
      if (middle.at > search.low) left = probe(middle.at - step);
    }
  }
  constexpr int max_refinements = 40;
  constexpr double golden = 0.381966011250105;
  for (int i = 0; i < max_refinements && right.at - left.at > 2.5 * search.tolerance; ++i) {
    const bool right_is_wider = right.at - middle.at > 1.001 * (middle.at - left.at);
    const double wider = (right_is_wider ? right.at : left.at) - middle.at;
    double next = vertex(left, middle, right);
    // Parabolas alone can creep in from one side, so every third probe cuts the wider side.
    if (!(next > left.at && next < right.at) || i % 3 == 2) next = middle.at + golden * wider;
    if (std::abs(next - middle.at) < search.tolerance) {
      next = middle.at + std::copysign(search.tolerance, wider);
    }
    const Probe trial = probe(next);
    const bool on_right = trial.at > middle.at;
    if (trial.value < middle.value) {
      (on_right ? left : right) = std::exchange(middle, trial);
    } else {
      (on_right ? right : left) = trial;
    }
  }
  return middle.at;
}

}  // namespace pacbayes
