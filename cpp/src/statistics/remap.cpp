// The statistics of other columns of the same rows.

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

}  // namespace pacbayes
