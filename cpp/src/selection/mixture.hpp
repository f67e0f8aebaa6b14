#pragma once

#include <algorithm>
#include <set>
#include <tuple>
#include <vector>

#include "selection/scorer.hpp"

namespace pacbayes::selection {

// Weighted sums over models, in the scaled units. The moments are raw, and in double-double so
// that centring them at the end leaves enough digits.
struct Mixture {
  explicit Mixture(Index columns)
      : inclusion(columns), first(columns), second(triangle_size(columns)) {}

  // Adds `factor` times the sums of a mixture whose column c is this one's columns[c].
  void add(const Mixture& other, const ColumnSet& columns, double factor = 1);
  // second += factor * v v', for the `count` entries of v that start at `offset`.
  void add_square(DoubleDouble factor, const ExtendedVector& v, Index offset, Index count);

  DoubleDouble weight;
  double noise = 0;
  std::vector<double> inclusion;
  ExtendedVector first;
  ExtendedVector second;  // the lower triangle
};

// Fills in the inclusion probabilities and the average.
void summarise(const Mixture& mixture, const Statistics& statistics, const Regression& regression,
               bool fit_intercept, Selection& result);

// The intercept that goes with these coefficients of these columns.
double intercept_of(const Statistics& statistics, Index response, const ColumnSet& columns,
                    const std::vector<double>& coefficients);

// A model of some space, and ln(prior times evidence) up to a constant.
struct Entry {
  double score = impossible;
  Index setting = 0;
  std::vector<Index> subset;

  // The higher score comes first, and of equal scores the smaller subset.
  bool operator<(const Entry& other) const {
    if (score != other.score) return score > other.score;
    if (subset.size() != other.subset.size()) return subset.size() < other.subset.size();
    return std::tie(subset, setting) < std::tie(other.subset, other.setting);
  }
};

// The best few of the models offered to it.
class Leaders {
 public:
  explicit Leaders(Index capacity) : capacity_(capacity) {}

  // Models that score less than this need not be offered.
  double threshold() const { return threshold_; }
  const std::set<Entry>& entries() const { return entries_; }

  void offer(Entry entry) {
    entries_.insert(std::move(entry));
    if (std::ssize(entries_) > capacity_) entries_.erase(std::prev(entries_.end()));
    if (std::ssize(entries_) == capacity_) threshold_ = entries_.rbegin()->score;
  }

 private:
  Index capacity_;
  double threshold_ = impossible;
  std::set<Entry> entries_;
};

}  // namespace pacbayes::selection
