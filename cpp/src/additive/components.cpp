#include "additive/components.hpp"

#include <algorithm>
#include <cmath>

#include "pacbayes/base/errors.hpp"

namespace pacbayes::additive {
namespace {

// Coordinates i >= j, of one level.
double own_cross(const Arrowhead& gram, Index i, Index j) {
  const Index eliminated = gram.eliminated();
  return i < eliminated ? gram.diagonal[i * gram.width + j % gram.width]
                        : gram.corner(i - eliminated, j - eliminated);
}

// Sets the unit and the guess of a single variance, and returns 1 / unit.
Matrix measure_variance(const BlockSums& sums, bool intercept, Component& component) {
  const Arrowhead& gram = sums.gram;
  std::vector<double> squares;
  double mean = 0;
  for (Index level = 0; level < component.levels; ++level) {
    const Index i = component.coordinate(level), row = i - gram.eliminated();
    const double share = component.shares.empty() ? 1 : component.shares[level];
    const double whole = own_cross(gram, i, i);
    const double centring =
        intercept && row >= 0 ? std::pow(gram.corner(row, 0), 2) / gram.corner(0, 0) : 0;
    if (share > 0 && whole - centring > 1e-12 * whole)
      squares.push_back((whole - centring) / share);
  }
  for (const double square : squares) mean += square / static_cast<double>(squares.size());
  double logarithms = 0;
  for (const double square : squares) logarithms += std::log(std::max(square / mean, 1e-12));
  component.confounded = squares.empty();
  component.unit = Matrix(1, 1);
  Matrix inverse(1, 1);
  if (squares.empty()) return inverse;
  component.guess = std::exp(-logarithms / static_cast<double>(squares.size()));
  inverse(0, 0) = std::sqrt(mean);
  component.unit(0, 0) = 1 / inverse(0, 0);
  return inverse;
}

// The same for a covariance matrix. A coefficient that its level's others explain gets no variance.
Matrix measure_covariance(const Arrowhead& gram, Component& component) {
  Matrix mean(component.width, component.width);
  for (Index level = 0; level < component.levels; ++level) {
    const Index i = component.coordinate(level);
    for (Index a = 0; a < component.width; ++a) {
      for (Index b = 0; b <= a; ++b) {
        mean(a, b) += own_cross(gram, i + a, i + b) / static_cast<double>(component.levels);
      }
    }
  }
  mirror_lower(mean);
  component.unit = DenseCholesky::of_independent_rows(mean, 1e-12).inverse_root();
  return product(transposed(component.unit), mean);
}

// Whether each row is a level of its own, so that the component is just more noise.
bool is_noise(const Arrowhead& gram, const Component& component, double rows) {
  double ones = 0;
  for (Index level = 0; level < component.levels; ++level) {
    const double square = own_cross(gram, component.coordinate(level), component.coordinate(level));
    if (std::abs(square - std::round(square)) > 1e-9 || square > 1.5) return false;
    ones += std::round(square);
  }
  return ones == rows;
}

// Where a component's variance lies among its block's ratios, and what multiplies it there.
std::pair<Index, double> place_in_ratios(const BlockSums& sums, const Component& component,
                                         Index index) {
  const Index run = component.first - sums.firsts[component.block];
  if (component.partner < 0) return {run * (component.stride + 1), 1};
  const Index which = component.partner < index ? 1 : 0;
  return {which, sums.penalties[component.block].sizes[which]};
}

Index count_ratios(const Block& block) {
  return block.flat ? 0 : std::max(std::ssize(block.penalties), block.width * block.width);
}

}  // namespace

EigenDecomposition settle_variance(Matrix variance) {
  EigenDecomposition eigen = decompose(std::move(variance));
  const double zero = 1.5 * least_variance + 1e-14 * eigen.values.back();
  for (double& value : eigen.values) value = value > zero ? value : 0;
  return eigen;
}

Matrix compose(const EigenDecomposition& eigen) {
  const Index size = std::ssize(eigen.values);
  Matrix matrix(size, size);
  for (Index a = 0; a < size; ++a) matrix(a, a) = eigen.values[a];
  sandwich_each(transposed(eigen.vectors), matrix.data(), 1);
  return matrix;
}

Prior make_prior(const BlockSums& sums, const std::vector<Block>& blocks, double rows,
                 const BlockOptions& options) {
  Prior prior;
  std::vector<Component>& components = prior.components;
  for (Index b = 0; b < std::ssize(blocks); ++b) {
    const Block& block = blocks[b];
    const Index first = sums.firsts[b], levels = block.size / block.width;
    if (!block.start.empty() &&
        (std::ssize(block.start) != count_ratios(block) ||
         !std::isfinite(dot(block.start.data(), block.start.data(), count_ratios(block))))) {
      throw InputError("a block's starting variances must be finite, and as many as it has");
    }
    if (block.penalties.size() == 2) {
      std::vector<double> shares = sums.penalties[b].shares;
      components.push_back({b, first, levels, 1, 1, shares, std::ssize(components) + 1});
      for (double& share : shares) share = 1 - share;
      components.push_back({b, first, levels, 1, 1, shares, std::ssize(components) - 1});
    } else if (!block.flat) {
      const Index width = block.correlated ? block.width : 1;
      for (Index a = 0; a < block.width; a += width) {
        components.push_back({b, first + a, levels, block.width, width});
      }
    }
  }
  for (Index c = 0; c < std::ssize(components); ++c) {
    Component& component = components[c];
    const Block& block = blocks[component.block];
    const Index width = component.width;
    const Matrix inverse_unit = width == 1 ? measure_variance(sums, options.intercept, component)
                                           : measure_covariance(sums.gram, component);
    component.confounded |= !options.newton_step && block.penalties.empty() && width == 1 &&
                            is_noise(sums.gram, component, rows);
    Matrix variance(width, width);
    if (block.start.empty()) {
      for (Index a = 0; a < width; ++a) variance(a, a) = component.guess;
    } else {
      const auto [place, size] = place_in_ratios(sums, component, c);
      add_multiple(1 / size, &block.start[place], variance.data(), width * width);
      sandwich_each(inverse_unit, variance.data(), 1);
    }
    prior.start.push_back(settle_variance(component.confounded ? Matrix(1, 1) : variance));
  }
  return prior;
}

void report_variances(const BlockSums& sums, const std::vector<Block>& blocks, const Prior& prior,
                      const Variances& variances, std::vector<BlockResult>& results) {
  for (Index c = 0; c < std::ssize(variances); ++c) {
    const Component& component = prior.components[c];
    BlockResult& result = results[component.block];
    result.ratios.resize(count_ratios(blocks[component.block]));
    result.boundary |= std::ranges::min(variances[c].values) == 0;
    result.confounded |= component.confounded;
    Matrix ratio = compose(variances[c]);
    sandwich_each(component.unit, ratio.data(), 1);
    mirror_lower(ratio);
    const auto [place, size] = place_in_ratios(sums, component, c);
    add_multiple(size, ratio.data(), &result.ratios[place], component.width * component.width);
  }
}

}  // namespace pacbayes::additive
