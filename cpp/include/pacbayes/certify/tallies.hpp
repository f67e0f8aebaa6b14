#pragma once

// Sums over the rows of a sign-off, which arrive in batches and in any order. A loss is in [0, 1],
// or is `uncounted` for a row that the bound does not count. Any other throws InputError.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

inline constexpr double uncounted = -1;

struct LossTally {
  double counted = 0, total = 0, skipped = 0;
};

// For each segment, its tally and the sum of ln(1 - bet * loss) for each bet.
class SegmentSums {
 public:
  // Dense enough that the best of them is within 1% of the best of all.
  static constexpr std::array bets{0.999, 0.96, 0.9,  0.82, 0.72, 0.61, 0.5,   0.39,
                                   0.29,  0.2,  0.13, 0.08, 0.04, 0.02, 0.008, 0.002};

  // Segments are numbered from 0. If none are given, every row is in segment 0.
  void add(std::span<const double> losses, std::span<const Index> segments);
  // The same for losses of 0 or 1, whose bound needs no bets. It leaves their sums as they are.
  void count(std::span<const std::int8_t> losses, std::span<const Index> segments);

  // A row for each segment: rows, counted, total, and the bets' sums.
  Matrix table() const;

 private:
  void make_room(Index segment);

  // As the kernel reads it.
  struct alignas(64) Segment {
    std::array<double, bets.size()> products;
    LossTally tally;
  };

  std::vector<Segment> segments_;
  std::vector<std::array<double, bets.size()>> logs_;  // of what the products have given up
};

// A tally for each combination of segment, group and step of a grid that occurs.
class CellSums {
 public:
  using Key = std::array<Index, 3>;

  // An empty span stands for zeros.
  void add(std::span<const double> losses, std::span<const Index> segments,
           std::span<const Index> groups, std::span<const Index> steps);

  // A row for each cell, in the order of the keys: its key, rows, counted and total.
  Matrix table() const;

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept;
  };
  std::unordered_map<Key, LossTally, Hash> cells_;
};

// Zero, the infinities, and every number of so many digits from 1e-300 to 1e300 in size. Steps
// number them in increasing order, with step 0 at zero.
class DecimalGrid {
 public:
  explicit DecimalGrid(int digits);

  double value(Index step) const;
  // The step of the least value that is not below `number`.
  Index step_above(double number) const;

 private:
  Index first_ = 1, per_decade_ = 9;
  int digits_;
  std::vector<double> powers_;
};

}  // namespace pacbayes
