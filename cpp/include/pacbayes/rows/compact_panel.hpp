#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pacbayes/rows/panel.hpp"
#include "pacbayes/rows/rows.hpp"

namespace pacbayes {

// A block of any rows, checked and in doubles, with no compact group expanded.
class CompactPanel {
 public:
  // Row i has values[i * width + k] in column columns[i] + k. A row with no code has zeros.
  struct Band {
    Index width;
    bool is_category;
    std::vector<std::int32_t> columns;
    std::vector<double> values;
  };
  // All the sparse groups as one. A row's columns increase.
  struct Sparse {
    std::vector<Index> starts;
    std::vector<std::int32_t> columns;
    std::vector<double> values;
  };

  explicit CompactPanel(Rows rows, Index capacity = Panel::default_capacity);

  // Takes `count` <= capacity() rows from `begin`. `shift` is null or has an entry for each column,
  // and is taken from the dense ones alone. Throws LocatedError for a bad code or index.
  void load(Index begin, Index count, const double* shift = nullptr);

  Index capacity() const { return dense_.capacity(); }
  Index size() const { return dense_.size(); }
  // The dense columns and then a column of ones, and which columns of the rows the former are.
  const Panel& dense() const { return dense_; }
  const std::vector<Index>& dense_columns() const { return dense_columns_; }
  const std::vector<Band>& bands() const { return bands_; }
  const Sparse& sparse() const { return sparse_; }

  // Calls visit(column, value) for the compact values of a row, some of which may be zero.
  template <class Visit>
  void for_each_entry(Index row, const Visit& visit) const {
    for (const Band& band : bands_) {
      for (Index k = 0; k < band.width; ++k) {
        visit(band.columns[row] + k, band.values[row * band.width + k]);
      }
    }
    for (Index k = sparse_.starts[row]; k < sparse_.starts[row + 1]; ++k) {
      visit(Index{sparse_.columns[k]}, sparse_.values[k]);
    }
  }

  // out = X coefficients, and sums += X' per_row, for this block X.
  void multiply(const double* coefficients, double* out) const;
  void add_transposed(const double* per_row, double* sums) const;
  // out += X coefficients, over the compact columns alone.
  void add_compact_product(const double* coefficients, double* out) const;

 private:
  struct Source {
    ColumnGroup group;
    Index first;            // its first column
    bool has_zeros = true;  // whether a category's values must be set to 1 again
  };

  void load_band(Source& source, Index begin, Band& band) const;
  void load_sparse(Index begin);
  void append_sparse_row(const Source& source, Index position);

  Rows rows_;
  Rows dense_rows_;
  Panel dense_;
  std::vector<Index> dense_columns_;
  std::vector<double> dense_shift_;
  std::vector<Source> band_sources_;
  std::vector<Source> sparse_sources_;
  std::vector<Band> bands_;
  Sparse sparse_;
};

// factors (x - centre) for blocks of rows with one layout. A column of `factors` after the rows'
// last multiplies 1. `factors` must outlive it.
class CentredProduct {
 public:
  CentredProduct(const Matrix& factors, std::span<const double> centre, const Rows& layout);

  // As Panel::multiply, for a block that was loaded with the centre as its shift.
  void apply(const CompactPanel& block, Panel& out) const;

 private:
  const Matrix* factors_;
  // The factors of CompactPanel::dense(), unless they are `factors` as it stands. The ones carry
  // the centre of the compact columns.
  Matrix dense_factors_;
  bool is_compact_;
};

}  // namespace pacbayes
