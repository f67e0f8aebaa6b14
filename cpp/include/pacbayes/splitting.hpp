#pragma once

// Rows are split at random by giving each position a key that is uniform on [0, 1). A part is an
// interval of keys, so any batch can be split by itself, on any machine.

#include <cstdint>
#include <span>
#include <vector>

#include "pacbayes/matrix.hpp"

namespace pacbayes {

// The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Saved certificates record their seed, so this function must never change.
constexpr double row_key(std::uint64_t seed, Index position) {
  constexpr std::uint64_t step = 0x9e3779b97f4a7c15;
  const std::uint64_t bits =
      scramble(scramble(seed) + step * (static_cast<std::uint64_t>(position) + 1));
  return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
}

// Part k holds the rows with edges[k] <= key < edges[k + 1]. Other rows are in no part.
class Split {
 public:
  // `offset` is the position of row 0. Throws InputError unless there are at least two edges, in
  // order, within [0, 1].
  Split(std::uint64_t seed, Index offset, std::vector<double> edges);

  Index parts() const { return std::ssize(edges_) - 1; }

  // A row's part: -1 if its key is below the first edge, and parts() if not below the last.
  Index part_of(Index row) const {
    const double key = row_key(seed_, offset_ + row);
    Index passed = edges_before_[static_cast<Index>(key * cells)];
    while (passed < std::ssize(edges_) && edges_[passed] <= key) ++passed;
    return passed - 1;
  }

  // The rows of [begin, end) in each part, in increasing order.
  std::vector<std::vector<Index>> deal(Index begin, Index end) const;

 private:
  static constexpr Index cells = 1024;

  std::uint64_t seed_;
  Index offset_;
  std::vector<double> edges_;
  // The number of edges at or below the start of each of the equal cells of [0, 1).
  std::vector<Index> edges_before_;
};

// The `size` rows of [0, count) with the smallest keys, in key order. Memory is O(size).
std::vector<Index> smallest_keys(std::uint64_t seed, Index offset, Index count, Index size);

}  // namespace pacbayes
