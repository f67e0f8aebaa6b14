#include "statistics/pair_sums.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pacbayes/base/execution.hpp"

namespace pacbayes {

template <class Visit>
Index BandPairs::for_each_table(const Visit& visit) const {
  Index offset = 0;
  for (Index a = 0; a < std::ssize(bands_); ++a) {
    for (Index b = 0; b <= a; ++b) {
      const Extent &later = bands_[a], &earlier = bands_[b];
      const bool counts = later.is_category && earlier.is_category;
      if (later.width > later.columns || earlier.width > earlier.columns) continue;
      if (counts && a == b && !weighted_) continue;
      const bool by_code = a == b && later.width * later.width <= later.columns;
      const Index rows = by_code ? (later.columns - later.width + 1) * later.width : later.columns;
      const Index columns = by_code ? later.width : earlier.columns;
      // Equal weights round the same way again and again, so their sums keep what they round off.
      // The levels of a category then add up to the total weight, as they do without weights.
      const Index cell_size = counts && weighted_ ? 2 : 1;
      visit(Table{a, b, offset, rows, columns, by_code, counts, cell_size});
      offset += rows * columns * cell_size;
    }
  }
  return offset;
}

BandPairs::BandPairs(const Rows& data, bool weighted) : weighted_(weighted) {
  for (Index first = 0; const ColumnGroup& group : data.groups()) {
    if (group.layout == Layout::band) {
      bands_.push_back({first, group.columns, group.width, group.is_category()});
    }
    first += group.columns;
  }
  sums_ = zero_vector(for_each_table([](const Table&) {}));
}

void BandPairs::add(const CompactPanel& block, const double* weights) {
  const Index count = block.size();
  cells_.resize(count);
  std::vector<bool> is_full;  // whether every row has a level of the category
  for (const CompactPanel::Band& band : block.bands()) {
    const double* values = band.values.data();
    is_full.push_back(!weighted_ && band.is_category && band.width > 0 &&
                      dot(values, values, count) == static_cast<double>(count));
  }
  Index weighed = -1;  // the band whose values are in weighted_values_
  for_each_table([&](const Table& table) {
    const CompactPanel::Band &later = block.bands()[table.later],
                             &earlier = block.bands()[table.earlier];
    kernels_.cells(later.columns.data(), bands_[table.later].first,
                   table.by_code ? later.width * later.width : table.columns,
                   table.by_code ? nullptr : earlier.columns.data(), bands_[table.earlier].first,
                   count, cells_.data());
    if (weighted_ && weighed != table.later) {
      weighed = table.later;
      weighted_values_.resize(later.values.size());
      for (Index k = 0, width = later.width; k < width; ++k) {
        for (Index i = 0; i < count; ++i) {
          weighted_values_[i * width + k] = weights[i] * later.values[i * width + k];
        }
      }
    }
    const kernels::ScatterTask task{cells_.data(),
                                    count,
                                    weighted_ ? weighted_values_.data() : later.values.data(),
                                    later.width,
                                    earlier.values.data(),
                                    earlier.width,
                                    sums_.data() + table.offset,
                                    table.columns};
    if (table.counts && weighted_) {
      kernels_.add_compensated(task);
    } else if (is_full[table.later] && is_full[table.earlier]) {
      tallies_.resize(sums_.size());
      kernels_.tally(task, tallies_.data() + table.offset);
    } else {
      kernels_.add(task);
    }
  });
}

void BandPairs::finish() {
  kernels_.drain_tallies(tallies_.data(), std::ssize(tallies_), sums_.data());
}

void BandPairs::drain_into(ExtendedVector& triangle) {
  for_each_table([&](const Table& table) {
    const Index first = bands_[table.later].first;
    for (Index row = 0; row < table.rows; ++row) {
      const Index code = table.by_code ? row / table.columns : 0, k = row - code * table.columns;
      const Index cell = triangle_index(first + code + k, bands_[table.earlier].first + code);
      const Index size = table.later == table.earlier ? k + 1 : table.columns;
      double* sums = &sums_[table.offset + row * table.columns * table.cell_size];
      if (table.cell_size == 2) {
        kernels_.drain_compensated(sums, size, &triangle.hi[cell], &triangle.lo[cell]);
      } else {
        kernels_.drain(sums, nullptr, size, &triangle.hi[cell], &triangle.lo[cell]);
      }
    }
  });
}

SparsePairs::SparsePairs(const Rows& data) {
  Index bands_end = 0;
  for (Index end = 0; const ColumnGroup& group : data.groups()) {
    end += group.columns;
    if (group.layout == Layout::band) bands_end = end;
  }
  for (const ColumnGroup& group : data.groups()) {
    for (Index j = 0; j < group.columns; ++j) {
      const Index size = std::max(std::ssize(starts_), bands_end);
      starts_.push_back(starts_.back() + (group.layout == Layout::sparse ? size : 0));
    }
  }
  sums_ = zero_vector(starts_.back());
}

void SparsePairs::add(const CompactPanel& block, const double* weights) {
  // Enough products to use each cache line of the sums several times, from rows that stay cached.
  const Index most_products = std::max<Index>(std::ssize(sums_), 1 << 18), most_entries = 1 << 17;
  const CompactPanel::Sparse& sparse = block.sparse();
  for (Index i = 0; i < block.size() && !sparse.values.empty(); ++i) {
    const auto own = static_cast<std::int32_t>(sparse.starts[i + 1] - sparse.starts[i]);
    if (own == 0) continue;
    const auto first = static_cast<std::int32_t>(columns_.size());
    block.for_each_entry(i, [&](Index column, double value) {
      columns_.push_back(static_cast<std::int32_t>(column));
      values_.push_back(value);
    });
    const auto end = static_cast<std::int32_t>(columns_.size());
    for (std::int32_t last = end - own; last < end; ++last) {
      kernels::SparseRun& run = runs_.emplace_back();
      products_ += last + 1 - first;
      run.first = first;
      run.last = last;
      run.factor = weights ? weights[i] * values_[last] : values_[last];
    }
    if (end >= most_entries || products_ >= most_products) finish();
  }
}

void SparsePairs::finish() {
  if (runs_.empty()) return;
  checkpoint();
  std::vector<Index> next(starts_.size());
  for (const kernels::SparseRun& run : runs_) ++next[columns_[run.last] + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  sorted_.resize(runs_.size());
  for (const kernels::SparseRun& run : runs_) sorted_[next[columns_[run.last]]++] = run;
  for (Index column = 0, done = 0; done < std::ssize(sorted_); done = next[column++]) {
    if (next[column] == done) continue;
    kernels_.add_runs(&sorted_[done], next[column] - done, columns_.data(), values_.data(),
                      &sums_[starts_[column]], starts_[column + 1] - starts_[column]);
  }
  products_ = 0;
  runs_.clear();
  columns_.clear();
  values_.clear();
}

void SparsePairs::drain_into(ExtendedVector& triangle) {
  for (Index column = 0; column + 1 < std::ssize(starts_); ++column) {
    const Index size = starts_[column + 1] - starts_[column], row = triangle_size(column);
    if (size == 0) continue;
    double* sums = &sums_[starts_[column]];
    kernels_.drain(sums, nullptr, column + 1, &triangle.hi[row], &triangle.lo[row]);
    for (Index later = column + 1; later < size; ++later) {
      if (sums[later] == 0) continue;
      const Index cell = triangle_index(later, column);
      triangle.set(cell, triangle[cell] + std::exchange(sums[later], 0));
    }
  }
}

}  // namespace pacbayes
