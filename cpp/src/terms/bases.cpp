#include "pacbayes/terms/bases.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "pacbayes/base/errors.hpp"

namespace pacbayes::terms {
namespace {

constexpr Index rows_a_task = 8192;

// Counts the increasing edges that are below a value. An even grid over them narrows the search:
// a value's cell never falls as it rises, so only the edges of its own cell are in doubt.
class EdgeCounter {
 public:
  EdgeCounter(Values edges, Index rows) : edges_(edges.begin(), edges.end()) {
    const Index cells = std::clamp<Index>(std::min(16 * std::ssize(edges), rows), 1, 1 << 16);
    last_ = static_cast<double>(cells - 1);
    const double scale = edges.empty() ? 0 : last_ / (edges.back() - edges.front());
    if (std::isnormal(scale) && scale > 0) low_ = edges.front(), scale_ = scale;
    before_.resize(cells + 1);
    for (const double edge : edges) most_ = std::max(most_, ++before_[cell(edge) + 1]);
    std::partial_sum(before_.begin(), before_.end(), before_.begin());
    edges_.resize(edges.size() + most_, infinity);
  }

  // Several values are bisected together and without branches, so that none waits for its last
  // step.
  template <std::size_t together>
  std::array<Index, together> below(const std::array<double, together>& x) const {
    std::array<Index, together> counts;
    for (std::size_t k = 0; k < together; ++k) counts[k] = before_[cell(x[k])];
    for (Index size = most_; size > 0;) {
      const Index half = std::max<Index>(size / 2, 1);
      for (std::size_t k = 0; k < together; ++k) {
        counts[k] += -static_cast<Index>(edges_[counts[k] + half - 1] < x[k]) & half;
      }
      size -= half;
    }
    return counts;
  }

 private:
  // 0 for a NaN.
  Index cell(double x) const {
    return static_cast<Index>(std::min(last_, std::max(0.0, (x - low_) * scale_)));
  }

  std::vector<double> edges_;
  std::vector<Index> before_;  // the edges in earlier cells
  double low_ = 0, scale_ = 0, last_;
  Index most_ = 0;  // in one cell
};

// Calls body(i, below) for each row, where `below` of the increasing `edges` are below value(i).
template <class Value, class Body>
void for_places(Index rows, Values edges, const Execution& execution, const Value& value,
                const Body& body) {
  constexpr Index together = 8;
  const EdgeCounter counter(edges, rows);
  parallel_for(execution, ceil_divide(rows, rows_a_task), [&](Index task, int) {
    const Index end = std::min(rows, (task + 1) * rows_a_task);
    const Body own = body;  // A copy, which its own stores cannot be taken to change.
    for (Index first = task * rows_a_task; first < end; first += together) {
      std::array<double, together> x;
      for (Index k = 0; k < together; ++k) x[k] = value(std::min(first + k, end - 1));
      const auto below = counter.below(x);
      for (Index k = 0; k < std::min(together, end - first); ++k) own(first + k, below[k]);
    }
  });
}

auto at(Values x) {
  return [x](Index i) { return x[i]; };
}

// append(i, part) adds the entries of row i. Each task has its own copy of it, and so of its state.
template <class Append>
SparseEntries gather_rows(Index rows, const Execution& execution, const Append& append) {
  SparseEntries all;
  const Index tasks = ceil_divide(rows, rows_a_task);
  ordered_reduce(
      execution, tasks,
      [&](Index task, int) {
        SparseEntries part;
        Append own = append;
        const Index end = std::min(rows, (task + 1) * rows_a_task);
        for (Index i = task * rows_a_task; i < end; ++i) {
          own(i, part);
          part.starts.push_back(std::ssize(part.indices));
        }
        return part;
      },
      [&](const SparseEntries& part) {
        const std::int64_t before = all.starts.back();
        if (before == 0) {
          all.indices.reserve(part.indices.size() * (tasks + 1));
          all.values.reserve(part.values.size() * (tasks + 1));
        }
        for (const auto end : std::span(part.starts).subspan(1)) all.starts.push_back(before + end);
        all.indices.insert(all.indices.end(), part.indices.begin(), part.indices.end());
        all.values.insert(all.values.end(), part.values.begin(), part.values.end());
      });
  return all;
}

// A blank's band ends at the column after the functions, and has its 1 there.
Code blank_row(bool has_column, Index functions, Index width, double* values) {
  std::fill_n(values, width, 0.0);
  if (!has_column) return no_code;
  values[width - 1] = 1;
  return static_cast<Code>(functions + 1 - width);
}

// De Boor's recurrence for the four splines that are not zero between t[0] and t[1].
std::array<double, 4> cubic_values(const double* t, double x) {
  std::array<double, 4> values{1};
  for (int degree = 1; degree <= 3; ++degree) {
    double carried = 0;
    for (int k = 0; k < degree; ++k) {
      const double right = t[k + 1] - x, left = x - t[k + 1 - degree];
      const double share = values[k] / (right + left);
      values[k] = carried + right * share;
      carried = left * share;
    }
    values[degree] = carried;
  }
  return values;
}

// Finds a cell's column: in a table if the cells are few, and by bisection if not.
class CellColumns {
 public:
  explicit CellColumns(std::span<const Index> cells) : cells_(cells) {
    constexpr Index largest_table = Index{1} << 20;
    if (cells.empty() || cells.back() >= largest_table) return;
    table_.assign(cells.back() + 1, no_code);
    for (Code j = 0; j < std::ssize(cells); ++j) table_[cells[j]] = j;
  }

  Code operator()(Index cell) const {
    if (!table_.empty()) return cell < std::ssize(table_) ? table_[cell] : no_code;
    const auto found = std::ranges::lower_bound(cells_, cell);
    const bool has = found != cells_.end() && *found == cell;
    return has ? static_cast<Code>(found - cells_.begin()) : no_code;
  }

 private:
  std::span<const Index> cells_;
  std::vector<Code> table_;
};

void append_products(std::span<const BandView> bands, Index row, Index cell, double value,
                     const CellColumns& columns, SparseEntries& part) {
  const BandView& band = bands.front();
  if (band.codes[row] < 0) return;
  for (Index k = 0; k < band.width; ++k) {
    const double product = band.values ? value * band.values[row * band.width + k] : value;
    const Index inner = cell * band.columns + band.codes[row] + k;
    if (product == 0) continue;
    if (bands.size() > 1) {
      append_products(bands.subspan(1), row, inner, product, columns, part);
    } else if (const Code column = columns(inner); column >= 0) {
      part.indices.push_back(column);
      part.values.push_back(product);
    }
  }
}

}  // namespace

void level_codes(Values x, Values levels, Code blank, Code* codes, const Execution& execution) {
  for_places(std::ssize(x), levels, execution, at(x), [&](Index i, Index place) {
    const bool found = place < std::ssize(levels) && levels[place] == x[i];
    codes[i] = found ? static_cast<Code>(place) : std::isnan(x[i]) ? blank : no_code;
  });
}

void bin_codes(Values x, Values edges, Code* codes, const Execution& execution) {
  for_places(std::ssize(x), edges, execution, at(x), [&](Index i, Index below) {
    codes[i] = std::isnan(x[i]) ? no_code : static_cast<Code>(below);
  });
}

void hat_rows(Values x, Values knots, Values places, bool blank, Code* codes, double* values,
              const Execution& execution) {
  if (knots.size() < 2 || places.size() != knots.size() || !(places.back() >= 1)) {
    throw InputError("a curve needs two or more knots, and a place for each");
  }
  const Values inner = knots.subspan(1, knots.size() - 2);
  const auto last = static_cast<Code>(places.back());
  for_places(std::ssize(x), inner, execution, at(x), [=](Index i, Index k) {
    double* const out = values + 2 * i;
    if (std::isnan(x[i])) {
      codes[i] = blank_row(blank, last + 1, 2, out);
      return;
    }
    const double held = std::min(std::max(x[i], knots.front()), knots.back());
    const double share = (held - knots[k]) / (knots[k + 1] - knots[k]);
    const double place = places[k] + share * (places[k + 1] - places[k]);
    codes[i] = std::min(static_cast<Code>(place), last - 1);
    out[1] = place - codes[i];
    out[0] = 1 - out[1];
  });
}

void CubicSpline::rows(Values x, Code* codes, double* values, const Execution& execution) const {
  const Index size = functions(), band = width();
  const double low = knots[3], high = knots[knots.size() - 4];
  const Values inner = knots.subspan(4, knots.size() - 8);
  const auto held = [&](Index i) {
    const double turns = cyclic ? std::floor((x[i] - low) / (high - low)) : 0;
    return std::min(std::max(x[i] - turns * (high - low), low), high);
  };
  for_places(std::ssize(x), inner, execution, held, [&](Index i, Index first) {
    double* const out = values + band * i;
    if (std::isnan(x[i])) {
      codes[i] = blank_row(blank, size, band, out);
      return;
    }
    const auto four = cubic_values(&knots[first + 3], held(i));
    codes[i] = cyclic ? 0 : static_cast<Code>(first);
    std::fill_n(out, band, 0.0);
    for (Index k = 0; k < 4; ++k) out[cyclic ? (first + k) % size : k] += four[k];
  });
}

SparseEntries product_rows(std::span<const BandView> bands, Index rows,
                           std::span<const Index> cells, const Execution& execution) {
  if (bands.empty() || !std::ranges::is_sorted(cells) || (!cells.empty() && cells.front() < 0)) {
    throw InputError("a product needs a factor, and cells that increase from 0");
  }
  const CellColumns columns(cells);
  return gather_rows(rows, execution, [&](Index i, SparseEntries& part) {
    append_products(bands, i, 0, 1, columns, part);
  });
}

SparseEntries rule_rows(const BinnedRows& binned, std::span<const Rule> rules,
                        const Execution& execution) {
  // A bit for each rule that a column's bin breaks. A row meets those that none of its bins breaks.
  const Index count = std::ssize(rules), words = ceil_divide(count, 64);
  std::vector<std::uint64_t> breaks(binned.columns * most_bins * words), all(words);
  for (Index r = 0; r < count; ++r) {
    const std::uint64_t bit = std::uint64_t{1} << (r % 64);
    all[r / 64] |= bit;
    for (const auto& [column, bins] : rules[r]) {
      if (column < 0 || column >= binned.columns) throw InputError("a rule names no column");
      for (Index bin = 0; bin < most_bins; ++bin) {
        if (!bins[bin]) breaks[(column * most_bins + bin) * words + r / 64] |= bit;
      }
    }
  }
  SparseEntries entries =
      gather_rows(binned.rows, execution, [&, met = all](Index i, SparseEntries& part) mutable {
        met = all;
        for (Index j = 0; j < binned.columns; ++j) {
          const std::uint64_t* broken =
              breaks.data() + (j * most_bins + binned.column(j)[i]) * words;
          for (Index w = 0; w < words; ++w) met[w] &= ~broken[w];
        }
        for (Index w = 0; w < words; ++w) {
          for (std::uint64_t bits = met[w]; bits != 0; bits &= bits - 1) {
            part.indices.push_back(static_cast<Code>(64 * w + std::countr_zero(bits)));
          }
        }
      });
  entries.values.assign(entries.indices.size(), 1.0);
  return entries;
}

}  // namespace pacbayes::terms
