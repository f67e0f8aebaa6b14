// The statistics of other columns of the same rows.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/statistics/statistics.hpp"
#include "statistics/checks.hpp"

namespace pacbayes {
namespace {

// Where the levels of `range` go, if they stay many and side by side, and each comes once.
LevelRange image_of(LevelRange range, std::span<const Index> features) {
  std::vector<bool> seen(range.count);
  Index first = -1, last = -1;
  for (Index i = 0; i < std::ssize(features); ++i) {
    if (!range.contains(features[i])) continue;
    if (seen[features[i] - range.first]) return {};
    seen[features[i] - range.first] = true;
    if (first < 0) first = i;
    last = i;
  }
  if (last - first < many_levels) return {};
  for (Index i = first; i < last; ++i) {
    if (features[i] >= 0 && !range.contains(features[i])) return {};
  }
  return {first, last + 1 - first};
}

LevelSums remapped_levels(const Statistics& old, std::span<const Index> sources, LevelRange range) {
  LevelSums result;
  if (range.count == 0) return result;
  result.range = range;
  const LevelSums& levels = old.levels();
  std::vector<Index> others;
  std::vector<std::vector<Index>> images(old.columns());
  for (Index j = 0; j < std::ssize(sources); ++j) {
    if (range.contains(j) || sources[j] < 0) continue;
    others.push_back(j);
    images[sources[j]].push_back(j);
  }
  std::vector<std::pair<Index, DoubleDouble>> entries;
  double total = 0;
  for (const Index source : sources.subspan(range.first, range.count)) {
    entries.clear();
    DoubleDouble weight;
    if (levels.range.contains(source)) {
      const Index level = source - levels.range.first;
      weight = levels.weights[level];
      for (const Index j : images[source]) entries.emplace_back(j, weight);
      for (Index k = levels.starts[level]; k < levels.starts[level + 1]; ++k) {
        for (const Index j : images[levels.columns[k]]) entries.emplace_back(j, levels.sums[k]);
      }
      std::ranges::sort(entries, {}, &decltype(entries)::value_type::first);
    } else if (source >= 0) {
      checkpoint();
      weight = old.mean(source) * old.weight();
      const double square = old.cross(source, source, false).hi;
      require(std::abs(square - weight.hi) <= 1e-9 * square + 1e-12 * old.weight().hi,
              "a level's column", "one of zeros and ones", static_cast<double>(source));
      if (weight.hi <= 0) weight = 0;
      for (const Index j : others) {
        // Centring left rounding error where the sum about zero was exactly 0.
        const DoubleDouble sum = old.cross(source, sources[j], false);
        const double noise =
            std::sqrt(old.error(source, false)) * std::sqrt(old.error(sources[j], false));
        if (weight.hi > 0 && std::abs(sum.hi) > noise) entries.emplace_back(j, sum);
      }
    }
    for (const auto& [column, sum] : entries) result.append(column, sum);
    result.end_level(weight);
    total += weight.hi;
  }
  require(total <= (1 + 1e-9) * old.weight().hi, "the weight of a category's levels",
          "at most that of the rows", total);
  return result;
}

void require_numeric_pair(const Statistics& statistics, Index column) {
  const LevelRange range = statistics.levels().range;
  require(column >= 0 && column + 1 < statistics.features() && !range.contains(column) &&
              !range.contains(column + 1),
          "a column with blanks", "a numeric feature that another follows", column);
}

// `fills` has a value for each column: that multiple of the next column is added to it.
LevelSums filled_levels(const LevelSums& old, std::span<const double> fills) {
  LevelSums result;
  result.range = old.range;
  for (Index level = 0; level < old.range.count; ++level) {
    for (Index k = old.starts[level]; k < old.starts[level + 1]; ++k) {
      const Index j = old.columns[k];
      const bool lacks_previous = j > 0 && (k == old.starts[level] || old.columns[k - 1] < j - 1);
      if (lacks_previous && fills[j - 1] != 0) result.append(j - 1, old.sums[k] * fills[j - 1]);
      result.append(j,
                    fills[j] == 0 ? old.sums[k] : old.sums[k] + old.sum(level, j + 1) * fills[j]);
    }
    result.end_level(old.weights[level]);
  }
  return result;
}

}  // namespace

Statistics Statistics::remap(std::span<const Index> features, std::span<const Index> targets,
                             std::optional<LevelRange> apart) const {
  const LevelRange range = apart ? *apart : image_of(levels_.range, features);
  Statistics result(std::ssize(features), std::ssize(targets), range);
  std::vector<Index> sources(features.begin(), features.end());
  sources.insert(sources.end(), targets.begin(), targets.end());
  result.rows_ = rows_;
  result.weight_ = weight_;
  for (Index i = 0; i < result.columns(); ++i) {
    const Index source = sources[i];
    require(source >= -1 && source < columns(), "a column", "one that exists, or -1", source);
    if (source < 0) continue;
    result.means_.set(i, means_[source]);
    result.errors_[i] = errors_[source];
  }
  for (Index a = 0; a < result.columns() - range.count; ++a) {
    const Index source = sources[range.column_at(a)];
    for (Index b = 0; b <= a && source >= 0; ++b) {
      const Index other = sources[range.column_at(b)];
      if (other >= 0) result.cross_.set(triangle_index(a, b), cross(source, other, true));
    }
  }
  result.levels_ = remapped_levels(*this, sources, range);
  return result;
}

Statistics Statistics::with_levels_apart(LevelRange range) const {
  if (range == levels_.range) return *this;
  std::vector<Index> all(columns());
  std::iota(all.begin(), all.end(), 0);
  return remap(std::span(all).first(features_), std::span(all).last(targets_), range);
}

double Statistics::mean_of_present(Index column) const {
  require_numeric_pair(*this, column);
  const DoubleDouble share = DoubleDouble(1) - means_[column + 1];
  return share.hi > 0 ? (means_[column] / share).hi : 0;
}

Statistics Statistics::filled(const std::vector<std::pair<Index, double>>& values) const {
  Statistics result = *this;
  const LevelRange range = levels_.range;
  const Index dense = columns() - range.count;
  const auto at = [](Index a, Index b) { return triangle_index(std::max(a, b), std::min(a, b)); };
  ExtendedVector& sums = result.cross_;
  std::vector<double> fills(columns());
  for (const auto& [j, fill] : values) {
    require_numeric_pair(*this, j);
    fills[j] = fill;
    const Index a = range.place_of(j);
    const DoubleDouble added = sums[at(a + 1, a + 1)] * fill * fill;
    const DoubleDouble square = sums[at(a, a)] + sums[at(a, a + 1)] * (2 * fill) + added;
    const double root = std::sqrt(errors_[j]) + std::abs(fill) * std::sqrt(errors_[j + 1]);
    const double error = root * root + 8 * extended_epsilon * added.hi;
    // If the present values are all equal, only rounding error is left of the sum of squares.
    const bool constant = square.hi <= 4 * error + 0x1p-86 * added.hi;
    for (Index b = 0; b < dense; ++b) {
      sums.set(at(a, b), constant ? DoubleDouble() : sums[at(a, b)] + sums[at(a + 1, b)] * fill);
    }
    if (!constant) sums.set(at(a, a), square);
    result.means_.set(j, constant ? DoubleDouble(fill) : means_[j] + means_[j + 1] * fill);
    result.errors_[j] = constant ? 0 : error;
  }
  if (range.count > 0) result.levels_ = filled_levels(levels_, fills);
  return result;
}

}  // namespace pacbayes
