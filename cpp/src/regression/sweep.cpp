#include "pacbayes/regression/sweep.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "algebra/decompositions.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

// Narrow prefixes are too quick to split, so threads share out whole pieces and whole solves. Wide
// ones are taken in turn: their statistics are large, and LAPACK brings its own threads.
constexpr Index narrow_piece_values = 1'048'576;

constexpr Index no_stop = -1;

struct Piece {
  Index begin;
  Index end;
  Index stop;  // which of the stops it ends at
};

std::vector<Piece> cut(Index rows, std::span<const Index> stops, Index longest) {
  std::vector<Piece> pieces;
  Index begin = 0;
  const auto reach = [&](Index end, Index stop) {
    require(end >= begin && end <= rows, "a stop", "in order, and within the batch", end);
    for (Index left = ceil_divide(end - begin, longest); left > 1; --left) {
      const Index middle = begin + (end - begin) / left;
      pieces.push_back({std::exchange(begin, middle), middle, no_stop});
    }
    pieces.push_back({std::exchange(begin, end), end, stop});
  };
  for (Index i = 0; i < std::ssize(stops); ++i) reach(stops[i], i);
  if (begin < rows) reach(rows, no_stop);
  return pieces;
}

Statistics statistics_of(Piece piece, const Rows& x, const Rows& y, const Rows* weights,
                         Precision precision, const Execution& execution) {
  const Rows piece_weights = weights != nullptr ? weights->slice(piece.begin, piece.end) : Rows();
  Statistics statistics;
  try {
    statistics.update(x.slice(piece.begin, piece.end), y.slice(piece.begin, piece.end),
                      weights != nullptr ? &piece_weights : nullptr, precision, execution);
  } catch (const LocatedError& error) {
    if (error.row == LocatedError::no_row) throw;
    throw LocatedError(error.problem, error.array, error.row + piece.begin, error.columns);
  }
  return statistics;
}

Posterior solve(const Statistics& prefix, const PosteriorOptions& options,
                const Execution& execution) {
  const auto place = [&] {
    return " (in the prefix of " + std::to_string(prefix.rows()) + " rows)";
  };
  try {
    return {prefix, options, execution};
  } catch (const LocatedError& error) {
    throw LocatedError(error.problem + place(), error.array, error.row, error.columns);
  } catch (const InputError& error) {
    throw InputError(error.what() + place());
  }
}

void keep(const Posterior& posterior, PrefixFit* fits) {
  for (Index k = 0; k < posterior.targets(); ++k) {
    const TargetFit& fit = posterior.target(k);
    fits[k] = {posterior.n_effective(), fit.terms,     fit.digits,
               fit.variances.noise,     fit.intercept, fit.coefficients};
  }
}

}  // namespace

Sweep::Sweep(const PosteriorOptions& options, Precision precision)
    : options_(options), precision_(precision) {
  options.check();
  options_.hurried = true;
}

void Sweep::update(const Rows& x, const Rows& y, const Rows* weights, std::span<const Index> stops,
                   const Execution& execution) {
  require(y.size() == x.size(), "the number of rows of y", "that of X", y.size());
  require(weights == nullptr || weights->size() == x.size(), "the number of weights",
          "the number of rows", x.size());
  const Index width = x.columns() + y.columns();
  const bool narrow = x.columns() < fewest_lapack_columns && width < 2 * fewest_lapack_columns;
  const Execution outer = narrow ? execution : Execution{1},
                  inner = narrow ? Execution{1} : execution;
  const std::vector<Piece> pieces =
      cut(x.size(), stops, narrow ? narrow_piece_values / (width + 1) : x.size() + 1);

  // Task t sums piece t, and fits the prefix that piece t - window ended, which is merged by then.
  // So the fits overlap the pass, and few statistics are alive at once.
  const Index count = std::ssize(pieces), window = narrow ? Index{4} * outer.workers(count) : 1;
  std::vector<Statistics> slots(window);  // a piece's statistics, and then its prefix's
  std::vector<PrefixFit> fits(stops.size() * y.columns());
  Statistics running = statistics_;
  const auto work = [&](Index task, int /*worker*/) {
    Statistics& slot = slots[task % window];
    if (task >= window && pieces[task - window].stop != no_stop) {
      PrefixFit* results = fits.data() + pieces[task - window].stop * y.columns();
      keep(solve(slot, options_, inner), results);
    }
    if (task < count) slot = statistics_of(pieces[task], x, y, weights, precision_, inner);
  };
  ordered_for(count > 1 ? outer : Execution{1}, count + window, window, work, [&](Index task) {
    if (task >= count) return;
    running.merge(slots[task % window]);
    if (pieces[task].stop != no_stop) slots[task % window] = running;
  });
  fits_.insert(fits_.end(), std::make_move_iterator(fits.begin()),
               std::make_move_iterator(fits.end()));
  statistics_ = std::move(running);
}

}  // namespace pacbayes
