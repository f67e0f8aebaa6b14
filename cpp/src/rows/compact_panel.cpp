#include "pacbayes/rows/compact_panel.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "rows/reading.hpp"

namespace pacbayes {
namespace {

template <class Integer>
struct IntegerReader {
  const std::byte* data;
  Index stride;

  // NOLINTBEGIN(bugprone-signed-char-misuse): an 8-bit code is a number, with its sign.
  Index operator()(Index i) const { return read<Integer>(data + i * stride); }
  Index adjacent(Index i) const { return read<Integer>(data + i * sizeof(Integer)); }
  // NOLINTEND(bugprone-signed-char-misuse)
};

// Calls work(at), where at(i) is the integer at a position, so that its loop knows the type.
template <class Work>
void with_reader(const Integers& integers, const Work& work) {
  const auto as = [&]<class Integer>(Integer /*type*/) {
    work(IntegerReader<Integer>{integers.data, integers.stride});
  };
  switch (integers.bytes) {
    case 1:
      return integers.is_signed ? as(std::int8_t{}) : as(std::uint8_t{});
    case 2:
      return integers.is_signed ? as(std::int16_t{}) : as(std::uint16_t{});
    case 4:
      return integers.is_signed ? as(std::int32_t{}) : as(std::uint32_t{});
    default:
      return as(std::int64_t{});
  }
}

// Sorts the entries from `first` on by column, and adds up those of one column.
void make_canonical(CompactPanel::Sparse& sparse, Index first) {
  std::vector<std::pair<std::int32_t, double>> entries;
  entries.reserve(sparse.columns.size() - first);
  for (Index k = first; k < std::ssize(sparse.columns); ++k) {
    // By insertion, which keeps repeats in their order and is quick on a short row.
    const std::pair entry(sparse.columns[k], sparse.values[k]);
    const auto place = std::ranges::lower_bound(entries, entry.first, {}, &decltype(entry)::first);
    if (place != entries.end() && place->first == entry.first) {
      place->second += entry.second;
    } else {
      entries.insert(place, entry);
    }
  }
  sparse.columns.resize(first);
  sparse.values.resize(first);
  for (const auto& [column, value] : entries) {
    sparse.columns.push_back(column);
    sparse.values.push_back(value);
  }
}

}  // namespace

CompactPanel::CompactPanel(Rows rows, Index capacity)
    : rows_(std::move(rows)),
      dense_rows_(rows_.dense()),
      dense_(dense_rows_.columns() + 1, capacity),
      dense_columns_(rows_.dense_columns()),
      dense_shift_(dense_columns_.size()) {
  const Index room = dense_.capacity();
  std::fill_n(dense_.column(dense_rows_.columns()), room, 1.0);
  sparse_.starts.resize(room + 1);
  Index first = 0;
  for (const ColumnGroup& group : rows_.groups()) {
    if (group.layout == Layout::sparse) sparse_sources_.push_back({group, first});
    if (group.layout == Layout::band) {
      band_sources_.push_back({group, first});
      // Where no code can be right, nothing is kept.
      const Index width = group.width <= group.columns ? group.width : 0;
      bands_.push_back({width, group.is_category(), std::vector<std::int32_t>(room),
                        std::vector<double>(room * width)});
    }
    first += group.columns;
  }
}

void CompactPanel::load(Index begin, Index count, const double* shift) {
  for (std::size_t j = 0; shift != nullptr && j < dense_columns_.size(); ++j) {
    dense_shift_[j] = shift[dense_columns_[j]];
  }
  dense_.load(dense_rows_, begin, count, shift ? dense_shift_.data() : nullptr);
  for (std::size_t k = 0; k < bands_.size(); ++k) load_band(band_sources_[k], begin, bands_[k]);
  if (!sparse_sources_.empty()) load_sparse(begin);
}

void CompactPanel::load_band(Source& source, Index begin, Band& band) const {
  const ColumnGroup group = source.group;
  const Index count = size(), width = band.width, first = source.first;
  const Index codes = std::max<Index>(group.columns - group.width + 1, 0);
  const Index* index = rows_.index();
  const auto position = [=](Index i) { return index ? index[begin + i] : begin + i; };
  std::int32_t* columns = band.columns.data();
  double* values = band.values.data();
  if (band.is_category && std::exchange(source.has_zeros, false))
    std::ranges::fill(band.values, 1.0);
  for (Index k = 0; k < width && !band.is_category; ++k) {
    for (Index i = 0; i < count; ++i) {
      values[i * width + k] =
          read_value(group, position(i) * group.row_stride + k * group.column_stride);
    }
  }
  with_reader(group.codes, [&](const auto at) {
    // In 32 bits, and apart from the rare cases, so that the compiler can use vectors.
    std::uint32_t signs = 0;  // the top bit is set if a code is negative or too large
    const auto take = [&, last = static_cast<std::uint32_t>(codes - 1)](Index i, Index code) {
      const auto narrow = static_cast<std::int32_t>(code);
      const auto bits = static_cast<std::uint32_t>(narrow);
      columns[i] = static_cast<std::int32_t>(bits + static_cast<std::uint32_t>(first));
      signs |= bits | (last - bits) | (narrow == code ? 0 : ~0U);
    };
    if (index == nullptr && group.codes.stride == group.codes.bytes) {
      for (Index i = 0; i < count; ++i) take(i, at.adjacent(begin + i));
    } else {
      for (Index i = 0; i < count; ++i) take(i, at(position(i)));
    }
    if (signs >> 31 == 0) return;
    source.has_zeros = true;
    for (Index i = 0; i < count; ++i) {
      const Index code = at(position(i));
      if (code >= codes) {
        throw LocatedError(
            "the code " + std::to_string(code) + " is past the last, " + std::to_string(codes - 1),
            "X", position(i), {first});
      }
      if (code >= 0) continue;
      columns[i] = static_cast<std::int32_t>(first);
      std::fill_n(values + i * width, width, 0.0);
    }
  });
}

void CompactPanel::load_sparse(Index begin) {
  sparse_.columns.clear();
  sparse_.values.clear();
  for (Index i = 0; i < size(); ++i) {
    const Index position = rows_.index() ? rows_.index()[begin + i] : begin + i;
    for (const Source& source : sparse_sources_) append_sparse_row(source, position);
    sparse_.starts[i + 1] = std::ssize(sparse_.columns);
  }
}

void CompactPanel::append_sparse_row(const Source& source, Index position) {
  const ColumnGroup& group = source.group;
  Index begin = 0, end = 0;
  with_reader(group.codes, [&](const auto at) { begin = at(position), end = at(position + 1); });
  if (begin < 0 || end < begin || end > group.entries) {
    throw LocatedError("the sparse matrix is damaged: its indptr runs from " +
                           std::to_string(begin) + " to " + std::to_string(end) + ", in " +
                           std::to_string(group.entries) + " values",
                       "X", position, {});
  }
  const Index first = std::ssize(sparse_.columns);
  bool increasing = true;
  with_reader(group.indices, [&](const auto at) {
    for (Index k = begin, previous = -1; k < end; ++k) {
      const Index column = at(k);
      if (column < 0 || column >= group.columns) {
        throw LocatedError("the sparse matrix is damaged: it has the index " +
                               std::to_string(column) + " in " + std::to_string(group.columns) +
                               " columns",
                           "X", position, {});
      }
      increasing &= column > std::exchange(previous, column);
      sparse_.columns.push_back(static_cast<std::int32_t>(source.first + column));
      sparse_.values.push_back(read_value(group, k * group.column_stride));
    }
  });
  if (!increasing) make_canonical(sparse_, first);
}

void CompactPanel::multiply(const double* coefficients, double* out) const {
  std::fill_n(out, size(), 0.0);
  for (Index j = 0; j < std::ssize(dense_columns_); ++j) {
    add_multiple(coefficients[dense_columns_[j]], dense_.column(j), out, size());
  }
  add_compact_product(coefficients, out);
}

void CompactPanel::add_compact_product(const double* coefficients, double* out) const {
  const Index count = size();
  for (const Band& band : bands_) {
    for (Index k = 0, width = band.width; k < width; ++k) {
      const double* values = band.values.data() + k;
      for (Index i = 0; i < count; ++i) {
        out[i] += values[i * width] * coefficients[band.columns[i] + k];
      }
    }
  }
  for (Index i = 0; i < count && !sparse_.values.empty(); ++i) {
    double sum = 0;
    for (Index k = sparse_.starts[i]; k < sparse_.starts[i + 1]; ++k) {
      sum += sparse_.values[k] * coefficients[sparse_.columns[k]];
    }
    out[i] += sum;
  }
}

void CompactPanel::add_transposed(const double* per_row, double* sums) const {
  for (Index j = 0; j < std::ssize(dense_columns_); ++j) {
    sums[dense_columns_[j]] += dot(dense_.column(j), per_row, size());
  }
  for (Index i = 0; i < size() && rows_.is_compact(); ++i) {
    for_each_entry(i, [&](Index column, double value) { sums[column] += value * per_row[i]; });
  }
}

std::vector<std::pair<LevelRange, std::vector<Index>>> Rows::unseen_levels() const {
  std::vector<std::pair<LevelRange, std::vector<Index>>> found;
  Index first = 0;
  for (const ColumnGroup& group : groups_) {
    const LevelRange range{std::exchange(first, first + group.columns), group.columns};
    if (!group.is_category()) continue;
    std::vector<Index> rows;
    with_reader(group.codes, [&](const auto code_at) {
      for (Index i = 0; i < size_; ++i) {
        if (code_at(index_ != nullptr ? index_[i] : i) == unseen_level) rows.push_back(i);
      }
    });
    if (!rows.empty()) found.emplace_back(range, std::move(rows));
  }
  return found;
}

CentredProduct::CentredProduct(const Matrix& factors, std::span<const double> centre,
                               const Rows& layout)
    : factors_(&factors), is_compact_(layout.is_compact()) {
  const Index features = layout.columns();
  if (std::ssize(centre) != features ||
      (factors.columns() != features && factors.columns() != features + 1)) {
    throw InputError("X has " + std::to_string(features) + " columns, but the model has " +
                     std::to_string(centre.size()));
  }
  if (!is_compact_) return;
  const std::vector<Index> dense = layout.dense_columns();
  std::vector<double> compact_centre(centre.begin(), centre.end());
  for (const Index column : dense) compact_centre[column] = 0;
  dense_factors_ = Matrix(factors.rows(), std::ssize(dense) + 1);
  for (Index k = 0; k < factors.rows(); ++k) {
    double* row = dense_factors_.row(k);
    for (const Index column : dense) *row++ = factors(k, column);
    *row = (factors.columns() > features ? factors(k, features) : 0) -
           dot(factors.row(k), compact_centre.data(), features);
  }
}

void CentredProduct::apply(const CompactPanel& block, Panel& out) const {
  block.dense().multiply(is_compact_ ? dense_factors_ : *factors_, out);
  for (Index k = 0; k < factors_->rows() && is_compact_; ++k) {
    block.add_compact_product(factors_->row(k), out.column(k));
  }
}

}  // namespace pacbayes
