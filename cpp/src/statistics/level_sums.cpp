#include "pacbayes/statistics/level_sums.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "pacbayes/rows/compact_panel.hpp"

namespace pacbayes {
namespace {

void push(ExtendedVector& values, DoubleDouble value) {
  values.hi.push_back(value.hi);
  values.lo.push_back(value.lo);
}

void reserve(LevelSums& sums, std::size_t entries) {
  sums.columns.reserve(entries);
  sums.sums.hi.reserve(entries);
  sums.sums.lo.reserve(entries);
}

// The rows that have a level, by level and then in their own order.
struct SortedRows {
  std::vector<Index> starts;
  std::vector<Index> rows;
};

SortedRows sort_by_level(const Rows& data, LevelRange range) {
  CompactPanel block(data.group_at(range.first), 2048);
  const auto for_each_row = [&](const auto& visit) {
    for (Index begin = 0; begin < data.size(); begin += block.capacity()) {
      checkpoint();
      block.load(begin, std::min(block.capacity(), data.size() - begin));
      const CompactPanel::Band& band = block.bands().front();
      for (Index i = 0; i < block.size(); ++i) {
        if (band.values[i] != 0) visit(begin + i, band.columns[i]);
      }
    }
  };
  SortedRows sorted{std::vector<Index>(range.count + 1), {}};
  for_each_row([&](Index, Index level) { ++sorted.starts[level + 1]; });
  std::partial_sum(sorted.starts.begin(), sorted.starts.end(), sorted.starts.begin());
  sorted.rows.resize(sorted.starts.back());
  std::vector<Index> next = sorted.starts;
  for_each_row([&](Index row, Index level) { sorted.rows.at(next[level]++) = row; });
  return sorted;
}

// The listed rows of a view, which may itself be a selection. `positions` holds the result's index.
Rows pick(const Rows& data, std::span<const Index> rows, std::vector<Index>& positions) {
  if (data.index() == nullptr) return data.select(rows);
  for (const Index row : rows) positions.push_back(data.index()[row]);
  return Rows(rows.empty() ? 0 : std::ranges::max(positions) + 1, data.groups()).select(positions);
}

// Levels [first, end), for rows without the category. One level's sums are held densely at a time.
LevelSums sum_levels(const Rows& others, const Rows* weights, const SortedRows& sorted,
                     LevelRange range, Index first, Index end) {
  const Index offset = sorted.starts[first], size = sorted.starts[end] - offset;
  const auto rows = std::span(sorted.rows).subspan(offset, size);
  std::vector<Index> positions, weight_positions;
  CompactPanel block(pick(others, rows, positions));
  const Rows own_weights = weights ? pick(*weights, rows, weight_positions) : Rows();
  Panel counts(1);
  const std::vector<Index>& dense = block.dense_columns();
  std::vector<DoubleDouble> sums(others.columns());
  std::vector<Index> filled;
  LevelSums result;
  for (Index level = first, row = 0; level < end; ++level) {
    DoubleDouble total;
    filled.assign(dense.begin(), dense.end());
    for (; row < sorted.starts[level + 1] - offset; ++row) {
      const Index i = row % Panel::default_capacity;
      if (i == 0) {
        checkpoint();
        block.load(row, std::min(block.capacity(), size - row));
        if (weights != nullptr) counts.load(own_weights, row, block.size());
      }
      const double weight = weights ? counts.column(0)[i] : 1;
      const auto add = [&](Index column, double value) {
        sums[column] += weights ? exact_product(weight, value) : value;
      };
      total += weight;
      for (Index j = 0; j < std::ssize(dense); ++j) add(dense[j], block.dense().column(j)[i]);
      block.for_each_entry(i, [&](Index column, double value) {
        if (sums[column].hi == 0 && value != 0) filled.push_back(column);
        add(column, value);
      });
    }
    std::ranges::sort(filled);
    for (const Index column : filled) {
      result.append(range.column_at(column), std::exchange(sums[column], 0));
    }
    result.end_level(total);
  }
  return result;
}

}  // namespace

LevelSums LevelSums::empty(LevelRange range) {
  return {range, ExtendedVector(range.count), std::vector<Index>(range.count + 1), {}, {}};
}

LevelSums LevelSums::of_rows(const Rows& data, const Rows* weights, LevelRange range,
                             const Execution& execution) {
  constexpr Index task_rows = 16384;
  const SortedRows sorted = sort_by_level(data, range);
  std::vector<Index> edges{0};
  for (Index level = 1; level <= range.count; ++level) {
    if (level == range.count || sorted.starts[level] - sorted.starts[edges.back()] >= task_rows) {
      edges.push_back(level);
    }
  }
  const Rows others = data.without(range);
  std::vector<LevelSums> parts(edges.size() - 1);
  parallel_for(execution, std::ssize(parts), [&](Index task, int) {
    parts[task] = sum_levels(others, weights, sorted, range, edges[task], edges[task + 1]);
  });
  LevelSums result;
  result.range = range;
  std::size_t entries = 0;
  for (const LevelSums& part : parts) entries += part.columns.size();
  reserve(result, entries);
  const auto extend = [](auto& all, const auto& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  for (LevelSums& owned : parts) {
    const LevelSums part = std::move(owned);
    for (const Index end : std::span(part.starts).subspan(1)) {
      result.starts.push_back(std::ssize(result.columns) + end);
    }
    extend(result.weights.hi, part.weights.hi);
    extend(result.weights.lo, part.weights.lo);
    extend(result.columns, part.columns);
    extend(result.sums.hi, part.sums.hi);
    extend(result.sums.lo, part.sums.lo);
  }
  return result;
}

DoubleDouble LevelSums::sum(Index level, Index column) const {
  const auto end = columns.begin() + starts[level + 1];
  const auto found = std::lower_bound(columns.begin() + starts[level], end, column);
  return found != end && *found == column ? sums[found - columns.begin()] : 0;
}

LevelSums LevelSums::plus(const LevelSums& other) const {
  LevelSums result;
  result.range = range;
  reserve(result, columns.size() + other.columns.size());
  for (Index level = 0, a = 0, b = 0; level < range.count; ++level) {
    const Index a_end = starts[level + 1], b_end = other.starts[level + 1];
    while (a < a_end || b < b_end) {
      if (b == b_end || (a < a_end && columns[a] < other.columns[b])) {
        result.append(columns[a], sums[a]);
        ++a;
      } else {
        const bool both = a < a_end && columns[a] == other.columns[b];
        result.append(other.columns[b], both ? sums[a++] + other.sums[b] : other.sums[b]);
        ++b;
      }
    }
    result.end_level(weights[level] + other.weights[level]);
  }
  return result;
}

void LevelSums::append(Index column, DoubleDouble sum) {
  if (sum.hi == 0) return;
  columns.push_back(static_cast<std::int32_t>(column));
  push(sums, sum);
}

void LevelSums::end_level(DoubleDouble weight) {
  push(weights, weight);
  starts.push_back(std::ssize(columns));
}

}  // namespace pacbayes
