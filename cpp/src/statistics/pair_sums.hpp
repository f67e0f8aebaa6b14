// The products of a row's compact values with each other. A sum's place is random, so each class
// takes them in an order that keeps those places in the cache. `weights` is null or has an entry a
// row, and drain_into moves the sums so far to a lower triangle of all the columns.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/scatter.hpp"
#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/rows/compact_panel.hpp"

namespace pacbayes {

// Each pair of bands has a table of its own. Without weights, a category's squares are left out.
class BandPairs {
 public:
  BandPairs(const Rows& data, bool weighted);

  void add(const CompactPanel& block, const double* weights);
  // Call it before drain_into, whose caller holds up other threads.
  void finish();
  void drain_into(ExtendedVector& triangle);

 private:
  struct Extent {
    Index first, columns, width;
    bool is_category;
  };
  // A row for each column of the later band, and in it a cell for each of the earlier one's.
  struct Table {
    Index later, earlier;
    Index offset, rows, columns;
    bool by_code;  // a narrow band with itself has a width x width square for each code instead
    bool counts;   // both are categories
    Index cell_size;
  };

  // Calls visit(table) on each, and returns their total size.
  template <class Visit>
  Index for_each_table(const Visit& visit) const;

  const kernels::ScatterKernels& kernels_ = kernels::scatter();
  bool weighted_;
  std::vector<Extent> bands_;
  std::vector<double> sums_;
  std::vector<std::uint8_t> tallies_;  // counts not yet in sums_, small so as to stay in the cache
  std::vector<std::int32_t> cells_;
  std::vector<double> weighted_values_;
};

// Sparse values with the bands and with each other. Rows wait until there are many, and are then
// taken one sparse column at a time, as in Gustavson's product.
class SparsePairs {
 public:
  explicit SparsePairs(const Rows& data);

  void add(const CompactPanel& block, const double* weights);
  // Call it before drain_into.
  void finish();
  void drain_into(ExtendedVector& triangle);

 private:
  const kernels::ScatterKernels& kernels_ = kernels::scatter();
  // A sparse column's sums reach to itself, or to the end of the last band. Others have none.
  std::vector<Index> starts_{0};
  std::vector<double> sums_;
  // Of the waiting rows: each one's band values and then its sparse ones.
  std::vector<std::int32_t> columns_;
  std::vector<double> values_;
  std::vector<kernels::SparseRun> runs_, sorted_;
  Index products_ = 0;
};

}  // namespace pacbayes
