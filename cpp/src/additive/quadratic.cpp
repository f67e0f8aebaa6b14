#include "additive/quadratic.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "additive/components.hpp"

namespace pacbayes::additive {
namespace {

// Moves one matrix to the nearest in its range. Returns whether it lies on the edge.
bool project(const MatrixRange& range, std::vector<double>& x) {
  double* entry = &x[range.first];
  if (range.width() == 1) {
    *entry = std::clamp(*entry, range.lowest[0], range.highest);
    return *entry == range.lowest[0] || *entry == range.highest;
  }
  Matrix excess = range.unpack(x);
  for (Index a = 0; a < range.width(); ++a) excess(a, a) -= range.lowest[a];
  EigenDecomposition eigen = decompose(std::move(excess));
  if (eigen.values[0] > 0) return false;
  for (double& value : eigen.values) value = std::max(value, 0.0);
  excess = compose(eigen);
  for (Index a = 0; a < range.width(); ++a) {
    for (Index b = 0; b < a; ++b) *entry++ = excess(a, b) * std::numbers::sqrt2;
    *entry++ = excess(a, a) + range.lowest[a];
  }
  return true;
}

double slope(const Quadratic& quadratic, const std::vector<double>& x, Index i) {
  return quadratic.gradient[i] + dot(quadratic.hessian.row(i), x.data(), std::ssize(x));
}

// A projected gradient step in each matrix in turn. Returns the parameters that are not on an edge.
std::vector<Index> sweep(const Quadratic& quadratic, std::vector<double>& x) {
  std::vector<Index> inside;
  for (const MatrixRange& range : quadratic.ranges) {
    double curvature = 0;  // Gershgorin's bound
    std::vector<double> slopes;
    for (Index i = range.first; i < range.first + range.size(); ++i) {
      double sum = 0;
      for (Index k = 0; k < range.size(); ++k)
        sum += std::abs(quadratic.hessian(i, range.first + k));
      curvature = std::max(curvature, sum);
      slopes.push_back(slope(quadratic, x, i));
    }
    add_multiple(-1 / curvature, slopes.data(), &x[range.first], range.size());
    if (project(range, x)) continue;
    for (Index k = 0; k < range.size(); ++k) inside.push_back(range.first + k);
  }
  return inside;
}

// Newton's step in the parameters `inside`, projected, and shortened until it descends.
void descend(const Quadratic& quadratic, const std::vector<Index>& inside, std::vector<double>& x) {
  const Index size = std::ssize(inside);
  Matrix hessian(size, size);
  std::vector<double> step;
  for (Index i = 0; i < size; ++i) {
    step.push_back(-slope(quadratic, x, inside[i]));
    for (Index j = 0; j <= i; ++j) hessian(i, j) = quadratic.hessian(inside[i], inside[j]);
  }
  step = DenseCholesky::of_independent_rows(std::move(hessian), 1e-14).solve(std::move(step));
  const double before = quadratic.value(x);
  for (int halvings = 0; halvings < 20; ++halvings) {
    std::vector<double> trial = x;
    for (Index i = 0; i < size; ++i) trial[inside[i]] += std::ldexp(step[i], -halvings);
    for (const MatrixRange& range : quadratic.ranges) project(range, trial);
    if (quadratic.value(trial) > before) continue;
    x = std::move(trial);
    return;
  }
}

}  // namespace

Matrix MatrixRange::unpack(const std::vector<double>& parameters) const {
  Matrix matrix(width(), width());
  const double* entry = &parameters[first];
  for (Index a = 0; a < width(); ++a) {
    for (Index b = 0; b < a; ++b) matrix(a, b) = matrix(b, a) = *entry++ / std::numbers::sqrt2;
    matrix(a, a) = *entry++;
  }
  return matrix;
}

double Quadratic::value(const std::vector<double>& x) const {
  double sum = 0;
  for (Index i = 0; i < std::ssize(x); ++i) sum += x[i] * (gradient[i] + slope(*this, x, i)) / 2;
  return sum;
}

std::vector<double> Quadratic::minimum() const {
  std::vector<double> x(gradient.size());
  double best = 0;
  for (int round = 0; round < 100; ++round) {
    for (int k = 0; k < 3; ++k) sweep(*this, x);
    descend(*this, sweep(*this, x), x);
    const double before = std::exchange(best, value(x));
    if (!(before - best > -1e-6 * best)) break;
  }
  return x;
}

}  // namespace pacbayes::additive
