#include "additive/block_sums.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "algebra/decompositions.hpp"
#include "algebra/strip.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes::additive {
namespace {

// Of a flat column's sum of squares, the least that earlier ones must leave unexplained.
constexpr double least_independence = 1e-12;
constexpr Index fewest_levels_eliminated = 32;

// The statistics' sums about a shift, with a column of ones after the features. Only columns whose
// mean outweighs their spread are shifted: they need it, and they have few zeros to lose.
class ShiftedCross {
 public:
  ShiftedCross(const Statistics& statistics, bool intercept)
      : statistics_(&statistics), ones_(statistics.features()) {
    for (Index j = 0; j <= statistics.columns(); ++j) {
      means_.push_back(j == ones_ ? DoubleDouble(1) : statistics.mean(source(j)));
      shifts_.push_back(0);
      norms_.push_back(0);
      const double mean = means_[j].hi;
      const bool large = j > ones_ || mean * mean * statistics.weight().hi > centred(j, j).hi;
      shift(j, intercept && large && j != ones_);
    }
  }

  void shift(Index j, bool wanted) {
    shifts_[j] = wanted ? means_[j].hi : 0;
    norms_[j] = std::sqrt((*this)(j, j));
  }
  double shift(Index j) const { return shifts_[j]; }
  Index target(Index k) const { return ones_ + 1 + k; }

  double operator()(Index i, Index j) const {
    return centred(i, j).hi + statistics_->weight().hi * offset(i).hi * offset(j).hi;
  }
  DoubleDouble precise(Index i, Index j) const {
    return centred(i, j) + statistics_->weight() * offset(i) * offset(j);
  }
  // Zero where only the rounding of centred sums says otherwise.
  double sparse(Index i, Index j) const {
    const double sum = (*this)(i, j);
    return std::abs(sum) > 1e-13 * norms_[i] * norms_[j] ? sum : 0;
  }

 private:
  Index source(Index j) const { return j > ones_ ? j - 1 : j; }
  DoubleDouble offset(Index j) const { return shifts_[j] == 0 ? means_[j] : DoubleDouble(); }
  DoubleDouble centred(Index i, Index j) const {
    return i == ones_ || j == ones_ ? DoubleDouble()
                                    : statistics_->cross(source(i), source(j), true);
  }

  const Statistics* statistics_;
  Index ones_;
  std::vector<DoubleDouble> means_;
  std::vector<double> shifts_, norms_;
};

void require_blocks(const std::vector<Block>& blocks, Index features) {
  std::vector<char> taken(features);
  for (const Block& block : blocks) {
    if (block.first < 0 || block.size < 1 || block.size > features - block.first) {
      throw InputError("a block must have columns, and lie within the features");
    }
    for (Index j = block.first; j < block.first + block.size; ++j) {
      if (std::exchange(taken[j], 1) != 0) throw InputError("blocks must not share a column");
    }
    const Index penalties = std::ssize(block.penalties);
    if (block.width < 1 || block.size % block.width != 0 || penalties > 2 ||
        int{block.flat} + int{penalties > 0} + int{block.width > 1} > 1) {
      throw InputError("a block is flat, or has one or two penalties, or is a group of whole runs");
    }
    for (const Matrix& penalty : block.penalties) {
      if (penalty.rows() != block.size || penalty.columns() != block.size) {
        throw InputError("a penalty must have a row and a column for each column of its block");
      }
    }
  }
}

Index column_of(const Block& block, Index coordinate) {
  return block.first + coordinate % block.width * (block.size / block.width) +
         coordinate / block.width;
}

bool levels_share_no_row(const Statistics& statistics, const Block& block) {
  const LevelRange apart = statistics.levels().range;
  const Index levels = block.size / block.width, end = block.first + block.size;
  if (apart.contains(block.first) && apart.contains(end - 1)) return true;
  std::vector<double> norms;
  for (Index i = block.first; i < end; ++i) {
    norms.push_back(std::sqrt(statistics.cross(i, i, false).hi));
  }
  for (Index i = block.first; i < end; ++i) {
    checkpoint();
    for (Index j = block.first; j < (apart.contains(i) ? std::min(i, apart.first) : i); ++j) {
      const double rounding = 1e-12 * norms[i - block.first] * norms[j - block.first];
      if ((i - j) % levels != 0 && std::abs(statistics.cross(i, j, false).hi) > rounding)
        return false;
    }
  }
  return true;
}

// The largest block that can be eliminated, or null.
const Block* block_to_eliminate(const Statistics& statistics, const std::vector<Block>& blocks) {
  const Block* best = nullptr;
  for (const Block& block : blocks) {
    if (block.flat || !block.penalties.empty() || block.size < fewest_levels_eliminated) continue;
    if ((best == nullptr || block.size > best->size) && levels_share_no_row(statistics, block)) {
      best = &block;
    }
  }
  // It pays only if it takes a fair share of the columns away.
  Index columns = 0;
  for (const Block& block : blocks) columns += block.size;
  return best != nullptr && 3 * best->size > std::min(columns, max_columns / 2) ? best : nullptr;
}

void gather_levels(const Statistics& statistics, const ShiftedCross& cross, const Block& block,
                   std::span<const Index> rest, Arrowhead& gram) {
  const LevelSums& apart = statistics.levels();
  const Index width = gram.width = block.width;
  // A level that is kept apart lists its columns, but for the intercept and those that are shifted.
  std::vector<Index> places(statistics.columns() + 1, -1), always;
  for (Index i = 0; i < std::ssize(rest); ++i) {
    const bool listed = rest[i] < statistics.features() && cross.shift(rest[i]) == 0 &&
                        !apart.range.contains(rest[i]);
    listed ? void(places[rest[i]] = i) : always.push_back(i);
  }
  std::vector<Index> all(rest.size()), met;
  std::iota(all.begin(), all.end(), 0);
  for (Index level = 0; level < block.size / width; ++level) {
    checkpoint();
    const auto own = [&](Index a) { return column_of(block, level * width + a); };
    for (Index k = 0; k < width * width; ++k)
      gram.diagonal.push_back(cross(own(k / width), own(k % width)));
    const bool listed = width == 1 && apart.range.contains(own(0));
    met = listed ? always : all;
    if (listed) {
      const Index row = own(0) - apart.range.first;
      for (Index k = apart.starts[row]; k < apart.starts[row + 1]; ++k) {
        if (places[apart.columns[k]] >= 0) met.push_back(places[apart.columns[k]]);
      }
      std::ranges::sort(met);
    }
    std::vector<double>& values = gram.border.values;
    for (const Index i : met) {
      for (Index a = 0; a < width; ++a) values.push_back(cross.sparse(own(a), rest[i]));
      if (std::all_of(values.end() - width, values.end(),
                      [](double value) { return value == 0; })) {
        values.resize(values.size() - width);
      } else {
        gram.border.columns.push_back(static_cast<std::int32_t>(i));
      }
    }
    gram.border.end_level();
  }
}

Matrix gather_square(const ShiftedCross& cross, std::span<const Index> columns,
                     const Execution& execution) {
  const Index size = std::ssize(columns);
  Matrix square(size, size);
  for_each_strip(size, worth_threads(execution, 64 * size * size),
                 [&](Index first, Index count, Strip&, Strip&) {
                   for (Index i = first; i < first + count; ++i) {
                     for (Index j = 0; j <= i; ++j) square(i, j) = cross(columns[i], columns[j]);
                   }
                 });
  return square;
}

// The sum of a column with the target less the flat fit.
DoubleDouble residual_sum(const ShiftedCross& cross, Index column, std::span<const Index> flat,
                          const std::vector<double>& fit) {
  DoubleDouble sum = cross.precise(column, cross.target(0));
  for (Index k = 0; k < std::ssize(flat); ++k) sum -= cross.precise(column, flat[k]) * fit[k];
  return sum;
}

// Least squares on the flat columns, refined in double-double. Returns the independent ones.
std::vector<Index> fit_flat(const ShiftedCross& cross, const std::vector<Index>& flat,
                            BlockSums& sums, const Execution& execution) {
  const auto factor = DenseCholesky::of_independent_rows(gather_square(cross, flat, execution),
                                                         least_independence, execution);
  std::vector<double> fit(flat.size()), residuals(flat.size());
  for (int round = 0; round < 4; ++round) {
    checkpoint();
    for (Index k = 0; k < std::ssize(flat); ++k)
      residuals[k] = residual_sum(cross, flat[k], flat, fit).hi;
    add_multiple(1, factor.solve(residuals).data(), fit.data(), std::ssize(flat));
  }
  std::vector<Index> independent;
  for (Index k = 0; k < std::ssize(flat); ++k) {
    const double pivot = factor.lower()(k, k);
    (pivot < infinity ? independent : sums.dependent).push_back(flat[k]);
    if (pivot == infinity) continue;
    sums.flat_fit.push_back(fit[k]);
    sums.flat_log_determinant += 2 * std::log(pivot);
  }
  return independent;
}

// T such that T penalty T' is diagonal for each penalty.
Matrix diagonalise(const std::vector<Matrix>& penalties, BlockSums::Penalties& result) {
  const Index size = penalties[0].rows();
  Matrix sum(size, size);
  for (std::size_t k = 0; k < penalties.size(); ++k) {
    if (penalties.size() == 2)
      result.sizes[k] = dot(penalties[k].data(), identity(size).data(), size * size);
    add_multiple(1 / result.sizes[k], penalties[k].data(), sum.data(), size * size);
  }
  const auto factor = DenseCholesky::factorise(std::move(sum));
  if (!factor) throw InputError("the sum of a block's penalties must be positive definite");
  Matrix whitener = factor->inverse_factor();
  if (penalties.size() == 1) return whitener;
  const auto eigen = decompose(product(product(whitener, penalties[0]), transposed(whitener)));
  // Penalties on separate directions, as a curve's bends and its line, share none. Rounding grows
  // with their condition, and a share that it left would let one variance hold the other at 0.
  const bool separate = std::ranges::all_of(
      eigen.values, [&](double value) { return std::abs(value / result.sizes[0] - 0.5) > 0.4999; });
  const double zero = separate ? 0.5 : 1e-9;
  for (const double value : eigen.values) {
    const double share = value / result.sizes[0];
    if (std::abs(share - 0.5) > 0.5001)
      throw InputError("a penalty must be positive semi-definite");
    result.shares.push_back(share < zero ? 0 : share > 1 - zero ? 1 : share);
  }
  return product(eigen.vectors, whitener);
}

}  // namespace

BlockSums::BlockSums(const Statistics& statistics, const std::vector<Block>& blocks, bool intercept,
                     const Execution& execution)
    : firsts(blocks.size(), -1), penalties(blocks.size()) {
  require_blocks(blocks, statistics.features());
  ShiftedCross cross(statistics, intercept);
  const Block* largest = block_to_eliminate(statistics, blocks);
  Index dense = 0;
  for (const Block& block : blocks) dense += &block == largest ? 0 : block.size;
  if (dense > max_columns) {
    throw InputError("the model has " + std::to_string(dense) + " columns besides its largest " +
                     "group, and at most " + std::to_string(max_columns) + " can be solved: give " +
                     "a category with many levels a variance, as in (1 | g)");
  }
  const auto append = [&](const Block& block) {
    firsts[&block - blocks.data()] = std::ssize(columns);
    for (Index k = 0; k < block.size; ++k) columns.push_back(column_of(block, k));
  };
  if (largest != nullptr) append(*largest);
  for (const Index column : columns) cross.shift(column, false);
  const Index eliminated = std::ssize(columns);

  std::vector<Index> flat(intercept ? 1 : 0, statistics.features());
  for (const Block& block : blocks) {
    for (Index k = 0; block.flat && k < block.size; ++k) flat.push_back(block.first + k);
  }
  flat = fit_flat(cross, flat, *this, execution);
  columns.insert(columns.end(), flat.begin(), flat.end());
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    if (!blocks[b].flat && &blocks[b] != largest) append(blocks[b]);
    if (blocks[b].penalties.empty()) continue;
    whitening.blocks.push_back(
        {firsts[b] - eliminated, diagonalise(blocks[b].penalties, penalties[b])});
  }

  const auto rest = std::span(columns).subspan(eliminated);
  gram.corner = gather_square(cross, rest, execution);
  if (largest != nullptr) gather_levels(statistics, cross, *largest, rest, gram);
  DoubleDouble left = residual_sum(cross, cross.target(0), flat, flat_fit);
  for (Index k = 0; k < std::ssize(flat); ++k)
    left -= residual_sum(cross, flat[k], flat, flat_fit) * flat_fit[k];
  total = left.hi;
  for (const Index column : columns) {
    checkpoint();
    shifts.push_back(cross.shift(column));
    moments.push_back(residual_sum(cross, column, flat, flat_fit).hi);
    if (statistics.targets() < 2) continue;
    const Index second = cross.target(1);
    tilt.push_back(cross(column, second) +
                   cross.shift(second) * cross(column, statistics.features()));
  }
  if (intercept) flat_fit[0] += cross.shift(cross.target(0));

  whitening.levels = identity(largest != nullptr ? gram.width : 0);
  whitening.kept.resize(rest.size());
  std::iota(whitening.kept.begin(), whitening.kept.end(), 0);
  whitening.factors.assign(rest.size(), 1);
  if (whitening.blocks.empty()) return;
  moments = whitening.apply(gram, moments);
  if (!tilt.empty()) tilt = whitening.apply(gram, tilt);
  plain_border = std::exchange(gram, whitening.apply(gram, execution)).border;
}

}  // namespace pacbayes::additive
