// The dense columns' part of the fast pass, a block at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "kernels/gram.hpp"
#include "pacbayes/base/errors.hpp"
#include "statistics/outer_products.hpp"
#include "statistics/shifted_sums.hpp"

namespace pacbayes {

constexpr double fast_error = 0x1p-52;

[[noreturn]] inline void refuse_weights(const Rows& weights, Index begin) {
  for (Index i = begin; i < weights.size(); ++i) {
    const double weight = weights.at(i, 0);
    if (weight >= 0 && weight < infinity) continue;
    const std::string value = std::isnan(weight) ? "NaN" : to_text(weight);
    throw LocatedError("the weight is " + value + ", but weights must be finite and not negative",
                       "sample_weight", weights.index() ? weights.index()[i] : i, {});
  }
  throw InputError("the sum of sample_weight is too large for doubles");
}

// Reads and checks the weights a block at a time.
class WeightReader {
 public:
  WeightReader(const Rows* weights, Index capacity)
      : weights_(weights), panel_(weights ? 2 : 0, capacity) {}

  // Counts the rows and their weight in `sums`.
  void read(Index begin, Index count, bool with_roots, ShiftedSums& sums) {
    kernels::WeightSums block{static_cast<double>(count), 0, 0, count};
    if (weights_ != nullptr) {
      panel_.load(*weights_, begin, count);
      block = kernels::gram().sum_weights(panel_.column(0), panel_.padded_size(),
                                          with_roots ? panel_.column(1) : nullptr);
      if (block.least < 0 || !std::isfinite(block.hi)) refuse_weights(*weights_, begin);
    }
    sums.weight += {block.hi, block.lo};
    sums.rows += block.positive;
  }

  // Each is null if there are no weights.
  const Rows* source() const { return weights_; }
  const double* weights() const { return weights_ ? panel_.column(0) : nullptr; }
  const double* roots() const { return weights_ ? panel_.column(1) : nullptr; }

 private:
  const Rows* weights_;
  Panel panel_;
};

// One worker of the fast pass. It weighs a row by scaling it by a root.
class FastSummer {
 public:
  FastSummer(const Rows& data, const Rows* weights, std::span<const double> shifts, Index capacity)
      : data_(data), reader_(weights, capacity), products_(data, shifts) {}

  // At most `capacity` rows.
  void add(Index begin, Index count, ShiftedSums& sums) {
    reader_.read(begin, count, true, sums);
    const Index step = OuterProducts::block_rows(data_.columns());
    for (Index done = 0; done < count; done += step) {
      const Index size = std::min(step, count - done), later = begin + count + done;
      if (reader_.source()) products_.expect(*reader_.source(), later, later + size);
      products_.add_in_order(begin + done, size,
                             reader_.roots() ? reader_.roots() + done : nullptr);
    }
  }

  void finish(ShiftedSums& sums) { products_.collect(sums.products.hi.data()); }

 private:
  const Rows& data_;
  WeightReader reader_;
  OuterProducts products_;
};

}  // namespace pacbayes
