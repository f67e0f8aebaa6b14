#include "additive/evaluation.hpp"

#include <algorithm>
#include <cmath>

#include "algebra/strip.hpp"

namespace pacbayes::additive {
namespace {

constexpr double least_pivot = 1e-14;

// A penalty's precision on one coordinate. It is infinite where a variance of 0 reaches.
double precision_of(const Component& component, const EigenDecomposition& variance, Index level) {
  const double share = component.shares[level], unit = component.unit(0, 0);
  return share == 0 ? 0 : share / (variance.values[0] * unit * unit);
}

// The rows of T for one level: the covariance is their transpose times them.
Matrix root_of(const Component& component, const EigenDecomposition& variance) {
  Matrix root = product(variance.vectors, transposed(component.unit));
  for (Index a = 0; a < component.width; ++a) {
    for (Index b = 0; b < component.width; ++b) root(a, b) *= std::sqrt(variance.values[a]);
  }
  return root;
}

Basis standardise(const Problem& problem, const Variances& variances) {
  const Arrowhead& gram = problem.sums.gram;
  Basis basis;
  const auto keep = [&](Index coordinate, double factor) {
    if (factor == 0) return;
    basis.kept.push_back(coordinate - gram.eliminated());
    basis.factors.push_back(factor);
  };
  std::vector<double> factors(gram.size());
  std::fill_n(factors.begin() + gram.eliminated(), problem.sums.flat(), 1);
  for (Index c = 0; c < std::ssize(variances); ++c) {
    const Component& component = problem.components[c];
    const bool vanished = std::ranges::max(variances[c].values) == 0;
    if (vanished && component.partner < 0) continue;
    const Matrix root = root_of(component, variances[c]);
    if (component.first < gram.eliminated()) {
      if (basis.levels.rows() == 0) basis.levels = Matrix(gram.width, gram.width);
      for (Index a = 0; a < component.width; ++a) {
        std::copy_n(root.row(a), component.width,
                    &basis.levels(component.first + a, component.first));
      }
      continue;
    }
    for (Index level = 0; level < component.levels; ++level) {
      const Index i = component.coordinate(level), other = component.partner;
      if (component.width > 1) {
        std::fill_n(&factors[i], component.width, 1);
        basis.blocks.push_back({i, root});
      } else if (other < 0) {
        factors[i] = std::abs(root(0, 0));
      } else {
        factors[i] =
            1 / std::sqrt(precision_of(component, variances[c], level) +
                          precision_of(problem.components[other], variances[other], level));
      }
    }
  }
  for (Index i = gram.eliminated(); i < gram.size(); ++i) keep(i, factors[i]);
  for (DiagonalBlock& block : basis.blocks) {
    block.first =
        std::ranges::lower_bound(basis.kept, block.first - gram.eliminated()) - basis.kept.begin();
  }
  return basis;
}

// Fills `known`, and returns what the maximised coefficients' own spread adds to the objective.
double hold_maximised(const Problem& problem, Evaluation& at) {
  const Index count = problem.maximised, size = std::ssize(at.mean);
  const Index first = size - std::ssize(at.basis.kept) + problem.sums.flat() - count;
  Matrix rows(count, size), own(count, count);
  parallel_for(worth_threads(problem.execution, count * size * size), count, [&](Index k, int) {
    std::vector<double> unit(size);
    unit[first + k] = 1;
    std::ranges::copy(at.factor.solve(std::move(unit)), rows.row(k));
    std::copy_n(rows.row(k) + first, count, own.row(k));
  });
  const auto factor = DenseCholesky::of_independent_rows(std::move(own), 0);
  at.known = product(factor.inverse_factor(), rows);
  return -factor.log_determinant();
}

}  // namespace

std::optional<Evaluation> Evaluation::at(const Problem& problem, Variances variances, Raise raise) {
  const BlockSums& sums = problem.sums;
  for (Index c = 0; c < std::ssize(variances); ++c) {
    std::vector<double>& values = variances[c].values;
    const bool raised = raise == Raise::all ? !problem.components[c].confounded
                                            : raise != Raise::none && std::ranges::max(values) > 0;
    for (double& value : values) value = raised ? std::max(value, least_variance) : value;
  }
  Basis basis = standardise(problem, variances);
  Arrowhead matrix = basis.apply(sums.gram, problem.execution);
  const Index eliminated = matrix.eliminated(), width = matrix.width,
              levels = matrix.border.levels();
  std::vector<Index> places(sums.gram.size(), -1);
  for (Index i = 0; i < eliminated; ++i) {
    matrix.diagonal[i * width + i % width] += 1;
    places[i] = i;
  }
  for (Index i = 0; i < matrix.corner.rows(); ++i) {
    matrix.corner(i, i) += i < sums.flat() ? 0 : 1;
    places[sums.gram.eliminated() + basis.kept[i]] = eliminated + i;
  }
  auto factor = ArrowheadCholesky::factorise(std::move(matrix), least_pivot, problem.execution);
  if (!factor) return std::nullopt;

  Evaluation at{std::move(variances), std::move(basis), std::move(places), *std::move(factor)};
  const std::vector<double> moments = at.basis.apply(sums.gram, sums.moments);
  const Index size = std::ssize(moments);
  at.mean = at.factor.solve(moments);
  at.residual =
      std::max(sums.total - dot(moments.data(), at.mean.data(), size), 1e-15 * sums.total);
  at.noise = problem.known_noise ? 1 : at.residual / problem.contrasts;
  at.objective = at.factor.log_determinant() +
                 (problem.known_noise ? at.residual : problem.contrasts * std::log(at.noise));
  if (!sums.tilt.empty()) {
    at.objective += dot(at.basis.apply(sums.gram, sums.tilt).data(), at.mean.data(), size);
  }
  if (problem.maximised > 0) at.objective -= hold_maximised(problem, at);
  if (levels > 0) {
    at.level_freedom = Matrix(width, width);
    add_multiple(static_cast<double>(levels), identity(width).data(), at.level_freedom.data(),
                 width * width);
    add_multiple(-1, at.factor.sum_over_levels(problem.execution).data(), at.level_freedom.data(),
                 width * width);
  }
  return at;
}

double Evaluation::part(const Problem& problem, Index c, Index level) const {
  const Component& component = problem.components[c];
  const Index other = component.partner;
  if (other < 0) return 1;
  const double own = precision_of(component, variances[c], level);
  return own / (own + precision_of(problem.components[other], variances[other], level));
}

Matrix Evaluation::freedom(const Problem& problem, Index c, int power) const {
  const Component& component = problem.components[c];
  const Matrix& root = factor.corner_root();
  const Index size = root.rows(), eliminated = std::ssize(mean) - size, width = component.width;
  Matrix sum(width, width);
  if (component.first < eliminated) {
    for (Index a = 0; a < width; ++a) {
      std::copy_n(level_freedom.row(component.first + a) + component.first, width, sum.row(a));
    }
    return sum;
  }
  for (Index level = 0; level < component.levels; ++level) {
    const Index i = places[component.coordinate(level)] - eliminated;
    if (i < 0 || part(problem, c, level) == 0) continue;
    const double weight = std::pow(part(problem, c, level), power);
    for (Index a = 0; a < width; ++a) {
      for (Index b = 0; b < width; ++b) {
        sum(a, b) +=
            weight * ((a == b ? 1 : 0) - dot(root.row(i + a) + i, root.row(i + b) + i, size - i));
      }
    }
  }
  return sum;
}

}  // namespace pacbayes::additive
