// The pass over the rows. They are cut into chunks by position alone; threads sum whole chunks,
// block by block, and the chunks' sums are added in order.

#include "statistics/shifted_sums.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "kernels/gram.hpp"
#include "kernels/scatter.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/rows/panel.hpp"
#include "statistics/fast_summer.hpp"
#include "statistics/outer_products.hpp"

namespace pacbayes {
namespace {

constexpr Index block_rows = Panel::default_capacity;

struct Range {
  double least = infinity;
  double greatest = -infinity;
};

// How a batch is divided, which depends on its shape and never on the threads.
class Plan {
 public:
  Plan(const Rows& data, const Execution& execution, Index step = block_rows)
      : rows_(data.size()), step_(step) {
    // Enough chunks to share out, each short enough to sum in doubles and worth a thread's start.
    const Index entries = triangle_size(data.columns() + 1);
    // A triangle too large for the cache costs as much to clear and add as hundreds of rows do.
    const Index fewest_blocks = entries > (1 << 18)
                                    ? std::clamp<Index>(rows_ / block_rows / 8, 4, 8)
                                    : std::clamp<Index>(8192 / entries, 4, 64);
    const Index blocks = std::clamp<Index>(rows_ / block_rows / 32, fewest_blocks, 64);
    chunk_rows_ = blocks * block_rows;
    // Each worker holds a few triangles, and together they stay within about 4 GB.
    const Index affordable = std::max<Index>(2, (Index{1} << 26) / entries);
    execution_.threads = static_cast<int>(std::min<Index>(execution.workers(chunks()), affordable));
  }

  Index chunks() const { return ceil_divide(rows_, chunk_rows_); }
  Index panel_rows() const { return std::min(step_, rows_); }
  const Execution& execution() const { return execution_; }

  // Calls visit(begin, count) for each block.
  template <class Visit>
  void for_blocks(Index chunk, const Visit& visit) const {
    const Index end = std::min(rows_, (chunk + 1) * chunk_rows_);
    for (Index begin = chunk * chunk_rows_; begin < end; begin += step_) {
      checkpoint();
      visit(begin, std::min(step_, end - begin));
    }
  }

 private:
  Index rows_;
  Index step_;
  Index chunk_rows_;
  Execution execution_;
};

kernels::Block block_of(const Panel& panel, Index columns) {
  return {panel.column(0), panel.stride(), columns, panel.padded_size()};
}

void fill_ones(double* column, Index count) {
  std::fill_n(column, count, 1.0);
  std::fill(column + count, column + ceil_divide(count, Panel::row_multiple) * Panel::row_multiple,
            0.0);
}

std::vector<Range> column_ranges(const Rows& data, const Rows* weights,
                                 const Execution& execution) {
  const Plan plan(data, execution);
  const Index columns = data.columns();
  std::vector<Range> ranges(columns);
  const auto scan = [&](Index chunk, int) {
    Panel values(columns, plan.panel_rows()), counts(1, plan.panel_rows());
    Matrix ends(2, columns);
    std::fill_n(ends.row(0), columns, infinity);
    std::fill_n(ends.row(1), columns, -infinity);
    plan.for_blocks(chunk, [&](Index begin, Index count) {
      values.load(data, begin, count);
      weights ? counts.load(*weights, begin, count) : fill_ones(counts.column(0), count);
      kernels::gram().widen_ranges(block_of(values, columns), counts.column(0), ends.row(0),
                                   ends.row(1));
    });
    return ends;
  };
  ordered_reduce(plan.execution(), plan.chunks(), scan, [&](const Matrix& ends) {
    for (Index j = 0; j < columns; ++j) {
      ranges[j] = {std::min(ranges[j].least, ends(0, j)), std::max(ranges[j].greatest, ends(1, j))};
    }
  });
  return ranges;
}

// Subtracting it is exact for every value in the range (Sterbenz's lemma). Where no such shift
// exists the column's spread is comparable to its size, and none is needed.
double exact_shift(Range range) {
  const double middle = range.least + (range.greatest - range.least) / 2;
  const bool close = std::abs(range.greatest - range.least) <= std::abs(middle) * 0.99;
  return close && std::isfinite(middle) ? middle : 0;
}

// One worker of the extended pass.
class ExactSummer {
 public:
  ExactSummer(const Rows& data, const Rows* weights, std::span<const double> shifts, Index capacity)
      : data_(data),
        shifts_(shifts),
        reader_(weights, capacity),
        values_(data.columns() + 1, capacity),
        scratch_(weights ? 2 * values_.columns() : 0, capacity),
        norms_(values_.columns()) {}

  void add(Index begin, Index count, ShiftedSums& sums) {
    reader_.read(begin, count, false, sums);
    fill_ones(values_.column(data_.columns()), count);
    values_.load(data_, begin, count, shifts_.data());
    const kernels::Block block = block_of(values_, values_.columns());
    const double* weights = reader_.weights();
    // Short runs round less, which is worth a digit where it costs next to nothing.
    const Index run = data_.size() * sums.products.size() < (1 << 16) ? 8 : block_rows;
    for (Index k = 0; k < block.padded_size; k += run) {
      kernels::gram().add_exact_products(
          {block.values + k, block.stride, block.columns, std::min(run, block.padded_size - k)},
          weights ? weights + k : nullptr, scratch_.column(0), norms_.data(),
          sums.products.hi.data(), sums.products.lo.data());
    }
  }

  void finish(ShiftedSums& /*sums*/) {}

 private:
  const Rows& data_;
  std::span<const double> shifts_;
  WeightReader reader_;
  Panel values_;
  Panel scratch_;
  std::vector<double> norms_;
};

// Vectors of zeros that chunks have finished with. New memory would take longer to map than to
// fill.
class SpareVectors {
 public:
  ExtendedVector take(Index size) {
    std::unique_lock lock(mutex_);
    if (spares_.empty()) {
      lock.unlock();
      return ExtendedVector(size);
    }
    ExtendedVector spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }

  // Adds `part` to `total`, and keeps its memory.
  void drain(ExtendedVector part, ExtendedVector& total) {
    kernels::scatter().drain(part.hi.data(), part.lo.data(), part.size(), total.hi.data(),
                             total.lo.data());
    const std::lock_guard lock(mutex_);
    spares_.push_back(std::move(part));
  }

 private:
  std::mutex mutex_;
  std::vector<ExtendedVector> spares_;
};

template <class Summer>
void add_chunks(const Rows& data, const Rows* weights, const Execution& execution, Index step,
                ShiftedSums& total) {
  const Plan plan(data, execution, step);
  std::vector<std::unique_ptr<Summer>> summers(plan.execution().threads);
  SpareVectors spares;
  const auto sum_chunk = [&](Index chunk, int worker) {
    auto& summer = summers[worker];
    if (!summer) summer = std::make_unique<Summer>(data, weights, total.shifts, plan.panel_rows());
    ShiftedSums sums;
    sums.products = spares.take(triangle_size(data.columns() + 1));
    plan.for_blocks(chunk, [&](Index begin, Index count) { summer->add(begin, count, sums); });
    summer->finish(sums);
    return sums;
  };
  ordered_reduce(plan.execution(), plan.chunks(), sum_chunk, [&](ShiftedSums&& chunk) {
    if (total.products.size() == 0) {
      total.products = std::move(chunk.products);
    } else {
      spares.drain(std::move(chunk.products), total.products);
    }
    total.weight += chunk.weight;
    total.rows += chunk.rows;
  });
}

}  // namespace

// Medians of rows from all over the batch. A median lies within a standard deviation of the mean,
// whatever the outliers, so the shifted squares are about the size of the centred ones.
std::vector<double> median_shifts(const Rows& data, const Rows* weights) {
  constexpr Index samples = 31;
  std::vector<Index> chosen;
  for (Index k = 0; k < samples; ++k) {
    Index row = k * data.size() / samples;
    const Index end = (k + 1) * data.size() / samples;
    while (row < end && weights != nullptr && !(weights->at(row, 0) > 0)) ++row;
    if (row < end) chosen.push_back(row);
  }
  std::vector<double> shifts(data.columns());
  if (chosen.empty()) return shifts;
  // In one load, so that the rows' cache misses overlap.
  const Index count = std::ssize(chosen);
  if (data.index() != nullptr) {
    for (Index& row : chosen) row = data.index()[row];
  }
  Panel values(data.columns(), count);
  values.load(Rows(std::ranges::max(chosen) + 1, data.groups()).select(chosen), 0, count);
  for (Index j = 0; j < data.columns(); ++j) {
    double* column = values.column(j);
    std::replace_if(
        column, column + count, [](double value) { return !std::isfinite(value); }, 0.0);
    std::nth_element(column, column + count / 2, column + count);
    shifts[j] = column[count / 2];
  }
  return shifts;
}

// A sum of squares of zero means a constant column, unless the squares underflowed.
std::vector<bool> varying_columns(const Rows& data, const Rows* weights, const ShiftedSums& sums,
                                  const Execution& execution) {
  std::vector<bool> varies(data.columns());
  std::vector<Range> ranges;
  for (Index j = 0; j < data.columns(); ++j) {
    varies[j] = sums.products.hi[triangle_index(j, j)] != 0;
    if (varies[j] || std::abs(sums.shifts[j]) > 1e-100) continue;
    if (ranges.empty()) ranges = column_ranges(data, weights, execution);
    varies[j] = ranges[j].least < ranges[j].greatest;
  }
  return varies;
}

ShiftedSums shifted_sums(const Rows& data, const Rows* weights, bool extended,
                         const Execution& execution) {
  ShiftedSums total;
  total.relative_error = extended ? 0x1p-101 : fast_error;
  if (extended) {
    for (const Range range : column_ranges(data, weights, execution)) {
      total.shifts.push_back(exact_shift(range));
      total.varies.push_back(range.least < range.greatest);
    }
    add_chunks<ExactSummer>(data, weights, execution, block_rows, total);
  } else {
    total.shifts = median_shifts(data, weights);
    const Index step = std::max(block_rows, OuterProducts::block_rows(data.columns()));
    add_chunks<FastSummer>(data, weights, execution, step, total);
    total.varies = varying_columns(data, weights, total, execution);
  }
  return total;
}

std::vector<ShiftedSums> shifted_sums_of_parts(const Rows& data,
                                               std::span<const std::span<const Index>> parts) {
  const Index count = std::ssize(parts);
  std::vector<ShiftedSums> sums(count);
  std::vector<Rows> selections(count);
  std::vector<OuterProducts> products;
  products.reserve(count);
  Index rows = 0, first = data.size(), end = 0;
  for (Index k = 0; k < count; ++k) {
    selections[k] = data.select(parts[k]);
    sums[k].shifts = median_shifts(selections[k], nullptr);
    products.emplace_back(selections[k], sums[k].shifts);
    rows += selections[k].size();
    first = std::min(first, parts[k].front());
    end = std::max(end, parts[k].back() + 1);
  }

  // All parts read one window that stays in the cache, and each fetches its share of the next.
  const Index window = std::max(block_rows, 32768 / data.columns());
  std::vector<Index> done(count);
  for (Index begin = first / window * window; begin < end; begin += window) {
    checkpoint();
    Index fetched = begin + window;
    for (Index k = 0; k < count; ++k) {
      const auto rest = parts[k].subspan(done[k]);
      const auto near = rest.first(std::min(window, std::ssize(rest)));
      for (Index left = std::ranges::lower_bound(near, begin + window) - near.begin(); left > 0;) {
        const Index size = std::min(OuterProducts::block_rows(data.columns()), left);
        products[k].expect(data, fetched, fetched + size * (end - first) / rows);
        products[k].add(done[k], size, nullptr);
        fetched += size * (end - first) / rows;
        done[k] += size;
        left -= size;
      }
    }
  }

  for (Index k = 0; k < count; ++k) {
    sums[k].products = ExtendedVector(triangle_size(data.columns() + 1));
    products[k].collect(sums[k].products.hi.data());
    sums[k].rows = selections[k].size();
    sums[k].weight = static_cast<double>(sums[k].rows);
    sums[k].relative_error = fast_error;
    sums[k].varies = varying_columns(selections[k], nullptr, sums[k], Execution{1});
  }
  return sums;
}

}  // namespace pacbayes
