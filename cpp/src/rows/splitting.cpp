#include "pacbayes/rows/splitting.hpp"

#include <algorithm>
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

}  // namespace

Split::Split(std::uint64_t seed, Index offset, const std::vector<double>& edges)
    : seed_(seed), offset_(offset) {
  const auto is_key = [](double edge) { return edge >= 0 && edge <= 1; };
  if (edges.size() < 2 || !std::ranges::all_of(edges, is_key) || !std::ranges::is_sorted(edges)) {
    throw InputError("a split needs at least two edges, in order, within [0, 1]");
  }
  edges_.reserve(edges.size());
  for (const double edge : edges)
    edges_.push_back(static_cast<std::uint64_t>(std::ceil(edge * 0x1p53)));
}

Split::Split(std::uint64_t seed, std::vector<Index> units, const std::vector<double>& edges)
    : Split(seed, 0, edges) {
  units_ = std::move(units);
}

std::vector<Index> Split::count_edges(Index begin, Index end) const {
  require(begin <= end, "the number of rows", "at least 0", static_cast<double>(end - begin));
  std::vector<Index> counts(end - begin + 8);
  if (!units_.empty()) {
    if (begin < 0 || end > std::ssize(units_)) throw InputError("every row needs a group");
    for (Index row = begin; row < end; ++row) {
      const auto key = static_cast<std::uint64_t>(row_key(seed_, units_[row]) * 0x1p53);
      counts[row - begin] = std::ranges::upper_bound(edges_, key) - edges_.begin();
    }
    return counts;
  }
  kernels::keys().count_edges(
      {key_state(seed_, offset_ + begin), key_step, end - begin, edges_.data(), std::ssize(edges_)},
      counts.data());
  return counts;
}

std::vector<Index> Split::parts_of(Index begin, Index end) const {
  std::vector<Index> found = count_edges(begin, end);
  found.resize(end - begin);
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
  std::vector<std::pair<double, Index>> kept;
  // Keys are uniform, so a threshold a little over size / count almost always keeps enough.
  const auto wanted = static_cast<double>(size);
  double width = (wanted + 4 * std::sqrt(wanted)) / static_cast<double>(count);
  for (bool all = false; !all && std::ssize(kept) < size; width *= 2) {
    kept.clear();
    const double threshold = low + width;
    for (Index row = 0; row < count; ++row) {
      if (row % rows_between_checkpoints == 0) checkpoint();
      // Keys below `low` are moved past 1, since a branch on them would often be mispredicted.
      const double key = row_key(seed, offset + row);
      if (key + static_cast<double>(key < low) * 2 < std::min(threshold, 1.0))
        kept.emplace_back(key, row);
    }
    all = threshold >= 1;
  }
  std::ranges::sort(kept);
  kept.resize(std::min<Index>(size, std::ssize(kept)));
  std::vector<Index> rows(kept.size());
  std::ranges::transform(kept, rows.begin(), &std::pair<double, Index>::second);
  return rows;
}

std::uint64_t digest_rows(const Rows& rows, Index offset, const Execution& execution) {
  constexpr Index rows_per_task = 1 << 15;
  const Index block_size = rows.dense().columns() > 64 ? 32 : 128;
  std::atomic<std::uint64_t> digest = 0;
  parallel_for(execution, ceil_divide(rows.size(), rows_per_task), [&](Index task, int) {
    const Index end = std::min((task + 1) * rows_per_task, rows.size());
    const auto mix_column = kernels::keys().mix_column;
    const auto factor = [](Index column) { return scramble(key_state(0, column)) | 1; };
    CompactPanel panel(rows, block_size);
    std::vector<std::uint64_t> fingerprints(block_size);
    std::uint64_t sum = 0;
    for (Index begin = task * rows_per_task; begin < end; begin += block_size) {
      checkpoint();
      panel.load(begin, std::min(block_size, end - begin));
      for (Index i = 0; i < block_size; ++i) fingerprints[i] = key_state(0, offset + begin + i);
      const Panel& dense = panel.dense();
      for (Index j = 0; j < std::ssize(panel.dense_columns()); ++j) {
        mix_column(dense.column(j), dense.padded_size(), factor(panel.dense_columns()[j]),
                   fingerprints.data());
      }
      for (Index i = 0; i < panel.size() && rows.is_compact(); ++i) {
        panel.for_each_entry(i, [&](Index column, double value) {
          const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);  // as mix_column does
          fingerprints[i] += (bits ^ (bits >> 32)) * factor(column);
        });
      }
      for (Index i = 0; i < panel.size(); ++i) sum += scramble(fingerprints[i]);
    }
    digest += sum;
  });
  return digest;
}

}  // namespace pacbayes
