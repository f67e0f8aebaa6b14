// The pass over compact rows. The dense columns are summed as in the dense pass. Then each compact
// value adds its products with them, and with the row's other compact values. As there, rows are
// cut into chunks whatever the threads, and the chunks' sums are added in order.

#include "statistics/compact_sums.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "kernels/scatter.hpp"
#include "pacbayes/rows/compact_panel.hpp"
#include "statistics/fast_summer.hpp"
#include "statistics/pair_sums.hpp"

namespace pacbayes {
namespace {

constexpr Index compact_rows = 1024;

using Band = CompactPanel::Band;

// What the workers share.
struct CompactPass {
  const Rows& data;
  const Rows* weights;
  bool extended;
  const std::vector<double>& shifts;
  const Rows& dense;
  const std::vector<double>& dense_shifts;
  // The table of sums has a row for each compact column, and in it the dense columns and a one.
  std::vector<std::int32_t> places;  // each column's row, or -1
  Index table_rows;
  Index stride;

  // Long blocks use a table of sums more often before the next displaces it, unless they are wide.
  Index capacity() const { return std::min(compact_rows / (stride > 16 ? 2 : 1), data.size()); }
  // Whole numbers add exactly, so that a level's sum of ones is its square too.
  bool counts_are_in_table() const { return weights == nullptr && !extended; }
};

Index pair_index(Index a, Index b) { return triangle_index(std::max(a, b), std::min(a, b)); }

// The sums of all chunks so far.
struct CompactTotals {
  ShiftedSums& dense;  // unless the pass is extended, which has them already
  ExtendedVector& pairs;
  ExtendedVector& table;
};

// Sums one chunk at a time.
class CompactSummer {
 public:
  explicit CompactSummer(const CompactPass& pass)
      : pass_(pass),
        dense_summer_(pass.dense, pass.weights, pass.dense_shifts, pass.capacity()),
        block_(pass.data, pass.capacity()),
        weights_(1, pass.capacity()),
        rows_(1, block_.capacity() * pass.stride),
        recent_(1, pass.table_rows * pass.stride),
        table_(pass.table_rows * pass.stride),
        band_pairs_(pass.extended ? Rows() : pass.data, pass.weights != nullptr),
        sparse_pairs_(pass.extended ? Rows() : pass.data),
        exact_pairs_(pass.extended ? triangle_size(pass.data.columns()) : 0),
        cells_(pass.capacity()) {
    dense_.products = ExtendedVector(triangle_size(pass.dense.columns() + 1));
    recent_dense_.products.hi = dense_.products.hi;
  }

  void add_chunk(Index first, Index end) {
    // Short runs round less. These are as short as they can be without showing in the time.
    const Index run = std::clamp<Index>(16 * pass_.table_rows, 4096, 16384);
    for (Index begin = first, run_start = first; begin < end; begin += pass_.capacity()) {
      checkpoint();
      const Index count = std::min(pass_.capacity(), end - begin);
      // First, since it fetches the rows ahead of itself.
      if (!pass_.extended) dense_summer_.add(begin, count, dense_);
      block_.load(begin, count, pass_.shifts.data());
      if (pass_.weights != nullptr) weights_.load(*pass_.weights, begin, count);
      if (pass_.extended) {
        for (Index i = 0; i < count; ++i) add_exactly(i);
        continue;
      }
      add_rows();
      band_pairs_.add(block_, weights());
      sparse_pairs_.add(block_, weights());
      if (begin + count - run_start < run && begin + count < end) continue;
      run_start = begin + count;
      dense_summer_.finish(recent_dense_);
      drain(recent_dense_.products, dense_.products);
      kernels_.drain(recent_.column(0), nullptr, table_.size(), table_.hi.data(), table_.lo.data());
    }
    band_pairs_.finish();
    sparse_pairs_.finish();
  }

  void drain_into(const CompactTotals& totals) {
    band_pairs_.drain_into(totals.pairs);
    sparse_pairs_.drain_into(totals.pairs);
    drain(exact_pairs_, totals.pairs);
    drain(table_, totals.table);
    if (pass_.extended) return;
    drain(dense_.products, totals.dense.products);
    totals.dense.weight += std::exchange(dense_.weight, 0);
    totals.dense.rows += std::exchange(dense_.rows, 0);
  }

 private:
  const double* weights() const { return pass_.weights ? weights_.column(0) : nullptr; }
  double weight(Index row) const { return pass_.weights ? weights_.column(0)[row] : 1; }

  void drain(ExtendedVector& part, ExtendedVector& total) const {
    kernels_.drain(part.hi.data(), part.lo.empty() ? nullptr : part.lo.data(), part.size(),
                   total.hi.data(), total.lo.data());
  }

  kernels::SparseBlock sparse() const {
    const CompactPanel::Sparse& sparse = block_.sparse();
    return {sparse.starts.data(), sparse.columns.data(), sparse.values.data(), block_.size()};
  }

  void add_rows() {
    const Panel& dense = block_.dense();
    const Index stride = pass_.stride, count = block_.size();
    kernels_.transpose(dense.column(0), dense.stride(), dense.columns(), dense.padded_size(),
                       weights(), rows_.column(0), stride);
    for (const Band& band : block_.bands()) {
      if (band.width == 0) continue;
      // A band's columns are adjacent in the table too.
      const Index first = band.columns[0] - pass_.places[band.columns[0]];
      kernels_.cells(band.columns.data(), first, stride, nullptr, 0, count, cells_.data());
      kernels_.add({cells_.data(), count, band.values.data(), band.width, rows_.column(0), stride,
                    recent_.column(0), stride});
    }
    if (block_.sparse().values.empty()) return;
    kernels_.add_sparse_rows(sparse(), rows_.column(0), stride, pass_.places.data(),
                             recent_.column(0));
  }

  void add_exactly(Index row) {
    entries_.clear();
    const Panel& dense = block_.dense();
    block_.for_each_entry(row, [&](Index column, double value) {
      if (value == 0) return;
      entries_.emplace_back(column, value);
      const DoubleDouble weighted = exact_product(weight(row), value);
      const auto add = [&](ExtendedVector& sums, Index cell, double other) {
        sums.set(cell,
                 sums[cell] + (weighted.hi == 1 && weighted.lo == 0 ? other : weighted * other));
      };
      for (const auto& [other, factor] : entries_)
        add(exact_pairs_, pair_index(column, other), factor);
      for (Index j = 0; j < dense.columns(); ++j) {
        add(table_, pass_.places[column] * pass_.stride + j, dense.column(j)[row]);
      }
    });
  }

  const CompactPass& pass_;
  const kernels::ScatterKernels& kernels_ = kernels::scatter();
  FastSummer dense_summer_;
  ShiftedSums recent_dense_;
  ShiftedSums dense_;
  CompactPanel block_;
  Panel weights_;
  Panel rows_;    // for its aligned memory, as is the next
  Panel recent_;  // the table, for the last few blocks
  ExtendedVector table_;
  BandPairs band_pairs_;
  SparsePairs sparse_pairs_;
  ExtendedVector exact_pairs_;
  std::vector<std::int32_t> cells_;
  std::vector<std::pair<Index, double>> entries_;
};

// Long enough that adding up a chunk's triangle is a small part of its work, and shorter where
// that would leave too few to share out.
Index compact_chunk_rows(const CompactPass& pass) {
  CompactPanel block(pass.data, std::min<Index>(64, pass.data.size()));
  block.load(0, std::min<Index>(64, pass.data.size()));
  Index values = ceil_divide(std::ssize(block.sparse().values), block.size());
  for (const Band& band : block.bands()) values += band.width;
  const Index work =
      1 + triangle_size(values) + values * pass.stride + triangle_size(pass.stride) / 8;
  const Index break_even = triangle_size(pass.data.columns()) / work;
  const Index rows = std::clamp(ceil_divide(pass.data.size(), 4), 8 * break_even, 32 * break_even);
  return std::clamp<Index>(ceil_divide(rows, compact_rows), 4, 128) * compact_rows;
}

void add_compact_chunks(const CompactPass& pass, const Execution& execution,
                        const CompactTotals& totals) {
  const Index step = compact_chunk_rows(pass), chunks = ceil_divide(pass.data.size(), step);
  // Each worker holds a triangle, and together they stay within about 2 GB.
  const Index affordable = std::max<Index>(2, (Index{1} << 26) / totals.pairs.size());
  const Index workers = std::min<Index>(execution.workers(chunks), affordable);
  std::vector<std::unique_ptr<CompactSummer>> summers(workers);
  ordered_for(
      {static_cast<int>(workers)}, chunks, workers,
      [&](Index chunk, int) {
        auto& summer = summers[chunk % workers];
        if (!summer) summer = std::make_unique<CompactSummer>(pass);
        summer->add_chunk(chunk * step, std::min(pass.data.size(), (chunk + 1) * step));
      },
      [&](Index chunk) { summers[chunk % workers]->drain_into(totals); });
}

// Sums about zero cannot tell a constant column from one that varies little, or whose squares
// underflow. For such columns, if there are any, the rows are read again.
void settle_constants(const CompactPass& pass, const std::vector<Index>& doubtful,
                      ShiftedSums& sums) {
  if (doubtful.empty()) return;
  const Index columns = pass.data.columns();
  std::vector<double> least(columns, infinity), greatest(columns, -infinity);
  std::vector<Index> filled(columns);
  CompactPanel block(pass.data, pass.capacity());
  Panel weights(1, pass.capacity());
  for (Index begin = 0; begin < pass.data.size(); begin += pass.capacity()) {
    checkpoint();
    block.load(begin, std::min(pass.capacity(), pass.data.size() - begin));
    if (pass.weights != nullptr) weights.load(*pass.weights, begin, block.size());
    for (Index i = 0; i < block.size(); ++i) {
      if (pass.weights != nullptr && weights.column(0)[i] == 0) continue;
      block.for_each_entry(i, [&](Index column, double value) {
        least[column] = std::min(least[column], value);
        greatest[column] = std::max(greatest[column], value);
        ++filled[column];
      });
    }
  }
  for (const Index j : doubtful) {
    sums.varies[j] = filled[j] < sums.rows || least[j] < greatest[j];
    if (sums.varies[j]) continue;
    sums.shifts[j] = least[j];
    for (Index i = 0; i <= columns; ++i) sums.products.set(pair_index(i, j), 0);
  }
}

}  // namespace

ShiftedSums compact_sums(const Rows& data, const Rows* weights, bool extended,
                         const Execution& execution) {
  const Rows dense_rows = data.dense();
  ShiftedSums dense;
  if (extended) {
    dense = shifted_sums(dense_rows, weights, true, execution);
  } else {
    dense.shifts = median_shifts(dense_rows, weights);
    dense.products = ExtendedVector(triangle_size(dense_rows.columns() + 1));
  }
  const Index columns = data.columns();
  ShiftedSums sums;
  sums.shifts.resize(columns);
  sums.varies.resize(columns);
  sums.products = ExtendedVector(triangle_size(columns + 1));
  sums.relative_error = extended ? 0x1p-98 : fast_error;
  std::vector<Index> dense_columns = data.dense_columns();
  std::vector<std::int32_t> places(columns);
  for (Index j = 0; j < std::ssize(dense_columns); ++j) {
    sums.shifts[dense_columns[j]] = dense.shifts[j];
    places[dense_columns[j]] = -1;
  }
  std::int32_t table_rows = 0;
  for (std::int32_t& place : places) place = place < 0 ? -1 : table_rows++;
  dense_columns.push_back(columns);  // the ones
  const Index width = std::ssize(dense_columns);
  const Index stride = ceil_divide(width, 4) * 4;
  const CompactPass pass{data,         weights,           extended,   sums.shifts, dense_rows,
                         dense.shifts, std::move(places), table_rows, stride};

  ExtendedVector table(table_rows * stride);
  add_compact_chunks(pass, execution, {dense, sums.products, table});
  if (!extended) dense.varies = varying_columns(dense_rows, weights, dense, execution);
  sums.weight = dense.weight;
  sums.rows = dense.rows;
  for (Index a = 0; a < width; ++a) {
    if (a + 1 < width) sums.varies[dense_columns[a]] = dense.varies[a];
    for (Index b = 0; b <= a; ++b) {
      sums.products.set(pair_index(dense_columns[a], dense_columns[b]),
                        dense.products[triangle_index(a, b)]);
    }
  }
  std::vector<Index> doubtful;
  Index j = 0;
  for (const ColumnGroup& group : data.groups()) {
    for (const Index end = j + group.columns; j < end; ++j) {
      if (group.layout == Layout::dense) continue;
      if (group.is_category() && pass.counts_are_in_table()) {
        sums.products.set(triangle_index(j, j), table[pass.places[j] * stride + width - 1]);
      }
      const DoubleDouble square = sums.products[triangle_index(j, j)];
      sums.varies[j] = square.hi != 0;
      for (Index a = 0; a < width; ++a) {
        const DoubleDouble sum = table[pass.places[j] * stride + a];
        sums.products.set(pair_index(j, dense_columns[a]), sum);
        if (sum.hi != 0) sums.varies[j] = true;
      }
      if (group.is_category()) sums.products.set(triangle_index(columns, j), square);
      const double sum = sums.products.hi[triangle_index(columns, j)];
      const double centred = square.hi - sum * (sum / sums.weight.hi);
      if (sums.varies[j] && centred <= 1e-9 * square.hi) doubtful.push_back(j);
    }
  }
  settle_constants(pass, doubtful, sums);
  return sums;
}

}  // namespace pacbayes
