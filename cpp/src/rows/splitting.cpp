#include "pacbayes/rows/splitting.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <utility>

#include "kernels/keys.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/rows/compact_panel.hpp"

namespace pacbayes {
namespace {

constexpr Index rows_between_checkpoints = 1 << 20;

// As row_key, in units of 2^-53.
std::uint64_t whole_key(std::uint64_t seed, Index position) {
  return scramble(key_state(seed, position)) >> 11;
}

// The least such key that is not below `edge`.
std::uint64_t whole_edge(double edge) {
  return static_cast<std::uint64_t>(std::ceil(std::clamp(edge, 0.0, 1.0) * 0x1p53));
}

}  // namespace

Split::Split(std::uint64_t seed, Index offset, const std::vector<double>& edges)
    : seed_(seed), offset_(offset) {
  const auto is_key = [](double edge) { return edge >= 0 && edge <= 1; };
  if (edges.size() < 2 || !std::ranges::all_of(edges, is_key) || !std::ranges::is_sorted(edges)) {
    throw InputError("a split needs at least two edges, in order, within [0, 1]");
  }
  edges_.reserve(edges.size());
  for (const double edge : edges) edges_.push_back(whole_edge(edge));
}

Split::Split(std::uint64_t seed, std::vector<Index> units, const std::vector<double>& edges)
    : Split(seed, 0, edges) {
  units_ = std::move(units);
}

std::vector<Index> Split::count_edges(Index begin, Index end) const {
  require(begin <= end, "the number of rows", "at least 0", static_cast<double>(end - begin));
  if (!units_.empty() && (begin < 0 || end > std::ssize(units_))) {
    throw InputError("every row needs a group");
  }
  // A key's leading bits nearly always settle its count, so that the search below is predicted.
  constexpr int leading = 10, rest = 53 - leading;
  std::vector<std::uint64_t> edges = edges_;
  edges.push_back(~std::uint64_t{0});
  std::array<Index, 1 << leading> fewest{};
  for (Index count = 0, k = 0; k < std::ssize(fewest); fewest[k++] = count) {
    while (edges[count] <= static_cast<std::uint64_t>(k) << rest) ++count;
  }
  std::vector<Index> counts(end - begin);
  const auto count_at = [&, seed = seed_](const auto position) {
    for (Index row = begin; row < end; ++row) {
      const std::uint64_t key = whole_key(seed, position(row));
      Index count = fewest[key >> rest];
      while (edges[count] <= key) [[unlikely]]
        ++count;
      counts[row - begin] = count;
    }
  };
  units_.empty() ? count_at([offset = offset_](Index row) { return offset + row; })
                 : count_at([&](Index row) { return units_[row]; });
  return counts;
}

std::vector<Index> Split::parts_of(Index begin, Index end) const {
  std::vector<Index> found = count_edges(begin, end);
  const Index last = parts();
  for (Index& part : found) part = (part > last ? 0 : part) - 1;
  return found;
}

std::vector<std::vector<Index>> Split::deal(Index begin, Index end) const {
  // A counting sort, since a branch on a random key would be mispredicted at every other row.
  const Index edge_count = std::ssize(edges_);
  const std::vector<Index> slots = count_edges(begin, end);
  std::vector<Index> sizes(edge_count + 1);
  for (Index i = 0; i < end - begin; ++i) ++sizes[slots[i]];
  std::vector<std::vector<Index>> rows(edge_count + 1);
  std::vector<Index*> next(edge_count + 1);
  for (Index slot = 0; slot <= edge_count; ++slot) {
    rows[slot].resize(sizes[slot]);
    next[slot] = rows[slot].data();
  }
  for (Index row = begin; row < end; ++row) *next[slots[row - begin]]++ = row;
  rows.pop_back();
  rows.erase(rows.begin());
  return rows;
}

std::vector<Index> smallest_keys(std::uint64_t seed, Index offset, Index count, Index size,
                                 double low) {
  require(size > 0, "the sample's size", "positive", static_cast<double>(size));
  std::vector<std::pair<std::uint64_t, Index>> kept;
  // Keys are uniform, so a threshold a little over size / count almost always keeps enough.
  const auto wanted = static_cast<double>(size);
  double width = (wanted + 4 * std::sqrt(wanted)) / static_cast<double>(count);
  for (bool all = false; !all && std::ssize(kept) < size; width *= 2) {
    kept.clear();
    const std::uint64_t first = whole_edge(low), span = whole_edge(low + width) - first;
    for (Index begin = 0; begin < count; begin += rows_between_checkpoints) {
      checkpoint();
      const Index end = std::min(count, begin + rows_between_checkpoints);
      for (Index row = begin; row < end; ++row) {
        // Keys below `low` wrap round, since a branch on them would often be mispredicted.
        const std::uint64_t key = whole_key(seed, offset + row) - first;
        if (key < span) kept.push_back({key, row});
      }
    }
    all = low + width >= 1;
  }
  std::ranges::sort(kept);
  kept.resize(std::min<Index>(size, std::ssize(kept)));
  std::vector<Index> rows(kept.size());
  std::ranges::transform(kept, rows.begin(), &std::pair<std::uint64_t, Index>::second);
  return rows;
}

std::uint64_t digest_rows(const Rows& rows, Index offset, const Execution& execution) {
  if (rows.index() != nullptr) throw InputError("a selection of rows has no digest");
  constexpr Index rows_per_task = 1 << 15, block_size = 512;
  const auto factor = [](Index column) { return scramble(key_state(0, column)) | 1; };
  std::vector<std::uint64_t> factors;
  for (const Index column : rows.dense_columns()) factors.push_back(factor(column));
  std::atomic<std::uint64_t> digest = 0;
  parallel_for(execution, ceil_divide(rows.size(), rows_per_task), [&](Index task, int) {
    const Index end = std::min((task + 1) * rows_per_task, rows.size());
    CompactPanel panel(rows.is_compact() ? rows : Rows(), block_size);
    std::vector<std::uint64_t> fingerprints(block_size);
    std::uint64_t sum = 0;
    for (Index begin = task * rows_per_task; begin < end; begin += block_size) {
      checkpoint();
      const Index count = std::min(block_size, end - begin);
      for (Index i = 0; i < count; ++i) fingerprints[i] = key_state(0, offset + begin + i);
      for (Index first = 0; ColumnGroup group : rows.groups()) {
        if (group.layout != Layout::dense) continue;
        group.data += begin * group.row_stride;
        kernels::keys().mix(group, count, factors.data() + first, fingerprints.data());
        first += group.columns;
      }
      if (rows.is_compact()) panel.load(begin, count);
      for (Index i = 0; i < panel.size(); ++i) {
        panel.for_each_entry(i, [&](Index column, double value) {
          const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);  // as the kernel does
          fingerprints[i] += (bits ^ (bits >> 32)) * factor(column);
        });
      }
      for (Index i = 0; i < count; ++i) sum += scramble(fingerprints[i]);
    }
    digest += sum;
  });
  return digest;
}

}  // namespace pacbayes
