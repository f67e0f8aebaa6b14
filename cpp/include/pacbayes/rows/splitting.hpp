#pragma once

// Rows are split at random by giving each position a key that is uniform on [0, 1). A part is an
// interval of keys, so any batch can be split by itself, on any machine.

#include <cstdint>
#include <span>
#include <vector>

#include "pacbayes/base/execution.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

constexpr std::uint64_t key_step = 0x9e3779b97f4a7c15;

constexpr std::uint64_t key_state(std::uint64_t seed, Index position) {
  return scramble(seed) + key_step * (static_cast<std::uint64_t>(position) + 1);
}

// Saved certificates record their seed, so this function must never change.
constexpr double row_key(std::uint64_t seed, Index position) {
  const std::uint64_t bits = scramble(key_state(seed, position));
  return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
}

// Part k holds the rows with edges[k] <= key < edges[k + 1]. Other rows are in no part.
class Split {
 public:
  // `offset` is the position of row 0. Throws InputError unless there are at least two edges, in
  // order, within [0, 1].
  Split(std::uint64_t seed, Index offset, const std::vector<double>& edges);
  // Row i has the key of position units[i], so that the rows of a group stay together.
  Split(std::uint64_t seed, std::vector<Index> units, const std::vector<double>& edges);

  Index parts() const { return std::ssize(edges_) - 1; }

  // The part of each row of [begin, end), or -1 for none.
  std::vector<Index> parts_of(Index begin, Index end) const;

  // The rows of [begin, end) in each part, in increasing order.
  std::vector<std::vector<Index>> deal(Index begin, Index end) const;

 private:
  // How many edges are at or below each row's key.
  std::vector<Index> count_edges(Index begin, Index end) const;

  std::uint64_t seed_;
  Index offset_;
  std::vector<Index> units_;
  std::vector<std::uint64_t> edges_;  // times 2^53, rounded up
};

// The `size` rows of [0, count) with the smallest keys from `low` up, in key order, or all such
// rows if they are fewer. Memory is O(size).
std::vector<Index> smallest_keys(std::uint64_t seed, Index offset, Index count, Index size,
                                 double low = 0);

// A hash of every value and its place, where row 0 has the position `offset`. The digests of
// consecutive batches add up, modulo 2^64, to that of all their rows. It takes no selection.
std::uint64_t digest_rows(const Rows& rows, Index offset, const Execution& execution = {});

}  // namespace pacbayes
