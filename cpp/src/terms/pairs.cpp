#include <array>
#include <cmath>
#include <limits>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/terms/search.hpp"

namespace pacbayes::terms {
namespace {

constexpr std::array<double, 6> precisions{0.25, 1, 4, 16, 64, 256};  // of a function's prior
constexpr double nothing = -std::numeric_limits<double>::infinity();

struct Table {
  Index rows = 0, columns = 0;
  std::vector<Totals> cells;

  Table(Index rows, Index columns) : rows(rows), columns(columns), cells(rows * columns) {}
  Totals& operator()(Index i, Index j) { return cells[i * columns + j]; }
  const Totals& operator()(Index i, Index j) const { return cells[i * columns + j]; }
};

Index cell_count(const Axis& axis) { return std::ssize(axis.resolutions.front().places); }

// Calls visit(function, value) for the one or two functions at a place.
template <class Visit>
void for_functions(double place, const Visit& visit) {
  const auto left = static_cast<Index>(place);
  const double share = place - static_cast<double>(left);
  visit(left, 1 - share);
  if (share > 0) visit(left + 1, share);
}

Table tabulate(const Axis& a, const Axis& b, const Residuals& residuals) {
  Table table(cell_count(a), cell_count(b));
  for (Index i = 0; i < std::ssize(residuals.slopes); ++i) {
    if (a.cells[i] >= table.rows || b.cells[i] >= table.columns) continue;
    table(a.cells[i], b.cells[i]) += {residuals.slopes[i], residuals.curvatures[i]};
  }
  return table;
}

// Turns the table's rows from cells into functions, and transposes it. The curvature is the Gram
// matrix's diagonal or, if `lumped`, its row sums.
Table project(const Table& table, const Resolution& resolution, bool lumped = false) {
  Table out(table.columns, resolution.functions);
  for (Index i = 0; i < table.rows; ++i) {
    for_functions(resolution.places[i], [&](Index function, double value) {
      const double square = lumped ? value : value * value;
      for (Index j = 0; j < table.columns; ++j) {
        out(j, function) += {value * table(i, j).slope, square * table(i, j).curvature};
      }
    });
  }
  return out;
}

// A function whose rows weigh this little cannot be told from its prior.
bool has_rows(const Totals& function, double precision) {
  return exceeds(function.curvature, std::max(1.0, precision / 16));
}

double gain_of(const Table& functions, double precision, double column_cost) {
  double fit = 0, log_volume = 0, volume = 1, count = 0;
  const double variance = 1 / precision;
  for (const Totals& function : functions.cells) {
    if (!has_rows(function, precision)) continue;
    fit += function.slope * function.slope / (function.curvature + precision);
    volume *= 1 + function.curvature * variance;
    if (volume > 1e150) log_volume += std::log(std::exchange(volume, 1));
    ++count;
  }
  return count == 0 ? nothing : (fit - log_volume - std::log(volume)) / 2 - column_cost * count;
}

struct Choice {
  double gain = nothing, precision = 0;
  Index first = 0, second = 0;  // resolutions
};

Choice choose(const Table& table, const Axis& a, const Axis& b, double column_cost) {
  Choice best;
  for (Index i = 0; i < std::ssize(a.resolutions); ++i) {
    const Table half = project(table, a.resolutions[i]);
    for (Index j = 0; j < std::ssize(b.resolutions); ++j) {
      const Table functions = project(half, b.resolutions[j]);
      for (const double precision : precisions) {
        const double gain = gain_of(functions, precision, column_cost);
        if (exceeds(gain, best.gain)) best = {gain, precision, i, j};
      }
    }
  }
  return best;
}

// Fits the pair to the table by Jacobi's steps, and takes the fit from the rows' slopes.
void explain(Table table, const Axis& a, const Axis& b, const Choice& choice,
             const Residuals& residuals) {
  constexpr int steps = 8;
  const Resolution &first = a.resolutions[choice.first], &second = b.resolutions[choice.second];
  Matrix fitted(table.rows, table.columns), coefficients(first.functions, second.functions);
  for (int step = 0; step < steps; ++step) {
    const Table sums = project(project(table, first, true), second, true);
    Matrix change(sums.rows, sums.columns);
    for (Index k = 0; k < std::ssize(sums.cells); ++k) {
      const double slope = sums.cells[k].slope - choice.precision * coefficients.data()[k];
      change.data()[k] = slope / (sums.cells[k].curvature + choice.precision);
      coefficients.data()[k] += change.data()[k];
    }
    for (Index i = 0; i < table.rows; ++i) {
      for (Index j = 0; j < table.columns; ++j) {
        double moved = 0;
        for_functions(first.places[i], [&](Index u, double x) {
          for_functions(second.places[j],
                        [&](Index v, double z) { moved += x * z * change(u, v); });
        });
        fitted(i, j) += moved;
        table(i, j).slope -= moved * table(i, j).curvature;
      }
    }
  }
  for (Index i = 0; i < std::ssize(residuals.slopes); ++i) {
    if (a.cells[i] >= table.rows || b.cells[i] >= table.columns) continue;
    residuals.slopes[i] -= residuals.curvatures[i] * fitted(a.cells[i], b.cells[i]);
  }
}

void check(std::span<const Axis> axes) {
  for (const Axis& axis : axes) {
    if (axis.resolutions.empty()) throw InputError("an axis needs a resolution");
    for (const auto& [places, functions] : axis.resolutions) {
      const auto last = static_cast<double>(functions - 1);
      if (std::ssize(places) != cell_count(axis) ||
          !std::ranges::all_of(places, [&](double p) { return p >= 0 && p <= last; })) {
        throw InputError("a resolution needs a place among its functions for each cell");
      }
    }
  }
}

}  // namespace

std::vector<Pair> find_pairs(std::span<const Axis> axes,
                             std::span<const std::pair<Index, Index>> candidates,
                             const Residuals& residuals, const PairSearch& search,
                             const Execution& execution) {
  check(axes);
  std::vector<double> gains(candidates.size());
  parallel_for(execution, std::ssize(candidates), [&](Index c, int) {
    const Axis &a = axes[candidates[c].first], &b = axes[candidates[c].second];
    gains[c] = choose(tabulate(a, b, residuals), a, b, search.column_cost).gain;
  });
  const auto leader = [&] {
    Index best = 0;
    for (Index c = 1; c < std::ssize(gains); ++c) best = exceeds(gains[c], gains[best]) ? c : best;
    return best;
  };

  // A gain seldom rises when another pair is taken, so only the leader is scored again.
  std::vector<Pair> pairs;
  Index room = search.most_columns;
  while (!gains.empty() && std::ssize(pairs) < search.most_pairs) {
    checkpoint();
    const Index c = leader();
    if (!(gains[c] > search.least_gain)) break;
    const Axis &a = axes[candidates[c].first], &b = axes[candidates[c].second];
    const Table table = tabulate(a, b, residuals);
    const Choice choice = choose(table, a, b, search.column_cost);
    const bool has_fallen = exceeds(gains[c], choice.gain);
    gains[c] = choice.gain;
    if (!(choice.gain > search.least_gain) || (has_fallen && leader() != c)) continue;
    gains[c] = nothing;
    Pair pair{candidates[c].first, candidates[c].second, choice.first,
              choice.second,       choice.gain,          {}};
    const Table functions =
        project(project(table, a.resolutions[choice.first]), b.resolutions[choice.second]);
    for (Index k = 0; k < std::ssize(functions.cells); ++k) {
      if (has_rows(functions.cells[k], choice.precision)) pair.cells.push_back(k);
    }
    if (std::ssize(pair.cells) > room) continue;
    room -= std::ssize(pair.cells);
    explain(table, a, b, choice, residuals);
    pairs.push_back(std::move(pair));
  }
  return pairs;
}

}  // namespace pacbayes::terms
