#include "pacbayes/splitting.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/errors.hpp"
#include "pacbayes/execution.hpp"

namespace pacbayes {
namespace {

constexpr Index rows_between_checkpoints = 1 << 20;

}  // namespace

Split::Split(std::uint64_t seed, Index offset, std::vector<double> edges)
    : seed_(seed), offset_(offset), edges_(std::move(edges)), edges_before_(cells) {
  const auto is_key = [](double edge) { return edge >= 0 && edge <= 1; };
  if (edges_.size() < 2 || !std::ranges::all_of(edges_, is_key) ||
      !std::ranges::is_sorted(edges_)) {
    throw InputError("a split needs at least two edges, in order, within [0, 1]");
  }
  auto edge = edges_.begin();
  for (Index cell = 0; cell < cells; ++cell) {
    while (edge != edges_.end() && *edge <= static_cast<double>(cell) / cells) ++edge;
    edges_before_[cell] = edge - edges_.begin();
  }
}

std::vector<std::vector<Index>> Split::deal(Index begin, Index end) const {
  // A counting sort, since a branch on a random key would be mispredicted at every other row.
  const Index edge_count = std::ssize(edges_);
  std::vector<std::uint32_t> slots(end - begin);
  std::vector<Index> sizes(edge_count + 1);
  for (Index row = begin; row < end; ++row) {
    const Index slot = part_of(row) + 1;
    slots[row - begin] = static_cast<std::uint32_t>(slot);
    ++sizes[slot];
  }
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

std::vector<Index> smallest_keys(std::uint64_t seed, Index offset, Index count, Index size) {
  require(size > 0, "the sample's size", "positive", static_cast<double>(size));
  std::vector<std::pair<double, Index>> kept;
  // Keys are uniform, so a threshold a little over size / count almost always keeps enough.
  const auto wanted = static_cast<double>(size);
  double threshold = (wanted + 4 * std::sqrt(wanted)) / static_cast<double>(count);
  while (std::ssize(kept) < std::min(size, count)) {
    kept.clear();
    for (Index row = 0; row < count; ++row) {
      if (row % rows_between_checkpoints == 0) checkpoint();
      const double key = row_key(seed, offset + row);
      if (key < threshold) kept.emplace_back(key, row);
    }
    threshold *= 2;
  }
  std::ranges::sort(kept);
  kept.resize(std::min(size, count));
  std::vector<Index> rows(kept.size());
  std::ranges::transform(kept, rows.begin(), &std::pair<double, Index>::second);
  return rows;
}

}  // namespace pacbayes
