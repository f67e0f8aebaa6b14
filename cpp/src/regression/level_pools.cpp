#include "regression/level_pools.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace pacbayes {

LevelPools::LevelPools(const Arrowhead& sums, std::span<const double> scales,
                       const Execution& execution) {
  constexpr Index most_values = Index{1} << 24;  // 128 MB in all
  const Border& border = sums.border;
  const Index size = sums.corner.rows(), cells = size * (size + 1) / 2;
  const auto kind = [&](Index level) { return std::pair(sums.diagonal[level], scales[level]); };
  std::vector<Index> order(border.levels());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, kind);

  // Peers earn a pool if their products would fill its triangle several times.
  std::vector<std::pair<Index, std::span<const Index>>> worthy;
  for (auto first = order.begin(), end = first; first != order.end(); first = end) {
    Index products = 0;
    for (; end != order.end() && kind(*end) == kind(*first); ++end) {
      const Index entries = border.starts[*end + 1] - border.starts[*end];
      products += entries * (entries + 1) / 2;
    }
    if (products > 2 * cells) worthy.emplace_back(products, std::span(first, end));
  }
  std::ranges::stable_sort(worthy, {}, [](const auto& peers) { return -peers.first; });
  pools_.resize(std::min(std::ssize(worthy), most_values / std::max<Index>(cells, 1)));

  // Over its weight, a level's product is at most its rows' squares, so it stays in range.
  std::vector<double> mixes = sums.diagonal;
  for (double& mix : mixes) mix = 1 / std::sqrt(mix);
  std::vector<char> pooled(border.levels());
  parallel_for(execution, std::ssize(pools_), [&](Index k, int) {
    const std::span<const Index> levels = worthy[k].second;
    Matrix sum(size, size);
    subtract_levels(border, 1, levels, mixes, 1, sum, {1});
    Pool& pool = pools_[k] = {levels.front(), {}};
    pool.triangle.reserve(cells);
    for (Index i = 0; i < size; ++i) {
      pool.triangle.insert(pool.triangle.end(), sum.row(i), sum.row(i) + i + 1);
    }
    for (const Index level : levels) pooled[level] = 1;
  });
  for (Index level = 0; level < border.levels(); ++level) {
    if (pooled[level] == 0) unpooled_.push_back(level);
  }
}

Matrix LevelPools::subtracted(const Arrowhead& sums, const std::vector<double>& mixes,
                              const Execution& execution) const {
  const Index size = sums.corner.rows();
  Matrix result(size, size);
  subtract_levels(sums.border, 1, unpooled_, mixes, 1, result, execution);
  for (const auto& [level, triangle] : pools_) {
    checkpoint();
    const double share = mixes[level] * sums.diagonal[level] * mixes[level];
    for (Index i = 0; i < size; ++i) {
      add_multiple(share, &triangle[i * (i + 1) / 2], result.row(i), i + 1);
    }
  }
  return result;
}

}  // namespace pacbayes
