#include "pacbayes/risks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model_block.hpp"
#include "pacbayes/errors.hpp"

namespace pacbayes {
namespace {

void require_one_target(const Rows& x, const Rows& y) {
  require(y.columns() == 1, "the number of targets", "1", static_cast<double>(y.columns()));
  require(y.size() == x.size(), "y's number of rows", "that of X", static_cast<double>(y.size()));
}

void require_finite_width(Interval range) {
  const double width = range.high - range.low;
  require(width > 0 && std::isfinite(width), "the range's width", "positive and finite", width);
}

void add_to(std::vector<double>& sums, const std::vector<double>& terms) {
  add_multiple(1, terms.data(), sums.data(), std::ssize(sums));
}

Tally empty_tally(const Split& split, std::size_t losses, std::span<const double> bets) {
  for (const double bet : bets) require(bet > 0 && bet <= 0.999, "a bet", "in (0, 0.999]", bet);
  Tally tally;
  tally.rows.resize(split.parts());
  tally.losses.resize(losses);
  tally.log_products.resize(bets.size());
  return tally;
}

void add_losses(const ModelBlock& block, std::span<const double> bets, Tally& tally) {
  const kernels::LossKernels& kernel = kernels::losses();
  tally.losses[0] += kernel.sum(block.result.data(), block.size());
  for (std::size_t k = 0; k < bets.size(); ++k) {
    tally.log_products[k] += kernel.log_product(block.result.data(), block.size(), bets[k]);
  }
}

// Evaluates models[part] on each part's rows, and calls score(block, tally) on every block.
template <class Score>
Tally tally_blocks(const std::vector<LinearModels>& models, const Rows& x, const Rows& y,
                   const Split& split, const Tally& empty, const Execution& execution,
                   const Score& score) {
  require_one_target(x, y);
  require(std::ssize(models) == split.parts(), "the number of models", "that of the parts",
          static_cast<double>(models.size()));
  const Index features = models[0].features(), functions = models[0].size();
  const Index step = rows_per_task(features, functions);
  const auto tally_task = [&](Index task, int) {
    Tally tally = empty;
    ModelBlock block(features, functions);
    const auto parts = split.deal(task * step, std::min(x.size(), (task + 1) * step));
    for (Index part = 0; part < split.parts(); ++part) {
      const Rows part_x = x.select(parts[part]), part_y = y.select(parts[part]);
      tally.rows[part] = static_cast<double>(part_x.size());
      for (Index begin = 0; begin < part_x.size(); begin += ModelBlock::capacity) {
        block.evaluate(models[part], part_x, begin);
        block.load_targets(part_y, begin);
        score(block, tally);
      }
    }
    return tally;
  };
  Tally total = empty;
  ordered_reduce(execution, ceil_divide(x.size(), step), tally_task,
                 [&](const Tally& tally) { total.add(tally); });
  return total;
}

std::vector<LinearModels> one_by_one(const LinearModels& models) {
  std::vector<LinearModels> each;
  each.reserve(models.size());
  for (Index k = 0; k < models.size(); ++k) each.push_back(models.only(k));
  return each;
}

}  // namespace

void require_targets_within(const Rows& y, Interval range) {
  require_one_target(y, y);
  Panel panel(1, std::clamp<Index>(y.size(), 1, 2048));
  for (Index begin = 0; begin < y.size(); begin += panel.capacity()) {
    checkpoint();
    panel.load(y, begin, std::min(panel.capacity(), y.size() - begin));
    const double* first = panel.column(0);
    const double* bad = std::find_if_not(first, first + panel.size(), [range](double value) {
      return value >= range.low && value <= range.high && std::isfinite(value);
    });
    if (bad == first + panel.size()) continue;
    const Index row = begin + (bad - first);
    if (!std::isfinite(*bad)) {
      throw LocatedError(std::isnan(*bad) ? "the value is NaN" : "the value is infinite", "y", row,
                         {});
    }
    throw LocatedError("the target " + to_text(*bad) + " is outside target_range (" +
                           to_text(range.low) + ", " + to_text(range.high) +
                           "), which must hold every possible target",
                       "y", row, {});
  }
}

std::vector<Statistics> statistics_by_part(const Rows& x, const Rows& y, const Split& split,
                                           const Execution& execution) {
  require_one_target(x, y);
  // Narrow rows are limited by memory, so each thread deals out a piece that stays in its cache.
  // Wide ones have large statistics, so the threads share one part at a time.
  const bool narrow = x.columns() <= 64;
  const Index step = narrow ? 1 << 15 : 1 << 18;
  const Execution alone{1};
  // An inexact sum cannot make a certificate false, and a piece's parts would each look small
  // enough for extended precision.
  const Precision precision = x.size() > step ? Precision::fast : Precision::automatic;

  std::vector<Statistics> totals(split.parts(), Statistics(x.columns(), 1));
  const auto add_piece = [&](Index task, std::vector<Statistics>& sums, const Execution& inner) {
    const auto parts = split.deal(task * step, std::min(x.size(), (task + 1) * step));
    for (Index part = 0; part < split.parts(); ++part) {
      if (parts[part].empty()) continue;
      sums[part].update(x.select(parts[part]), y.select(parts[part]), nullptr, precision, inner);
    }
  };
  const Index tasks = ceil_divide(x.size(), step);
  if (!narrow) {
    for (Index task = 0; task < tasks; ++task) add_piece(task, totals, execution);
    return totals;
  }
  ordered_reduce(
      execution, tasks,
      [&](Index task, int) {
        std::vector<Statistics> sums(split.parts(), Statistics(x.columns(), 1));
        add_piece(task, sums, alone);
        return sums;
      },
      [&](const std::vector<Statistics>& sums) {
        for (Index part = 0; part < split.parts(); ++part) totals[part].merge(sums[part]);
      });
  return totals;
}

void Tally::add(const Tally& other) {
  add_to(rows, other.rows);
  add_to(losses, other.losses);
  add_to(log_products, other.log_products);
  add_to(by_shift, other.by_shift);
  add_to(by_log_spread, other.by_log_spread);
}

Tally tally_squared_errors(const LinearModels& models, const Rows& x, const Rows& y,
                           const Split& split, std::span<const double> bets,
                           const Execution& execution) {
  require_finite_width(models.clip());
  return tally_blocks(one_by_one(models), x, y, split, empty_tally(split, 1, bets), execution,
                      [&](ModelBlock& block, Tally& tally) {
                        kernels::losses().squared_errors(block.loss_task(models.clip()));
                        add_losses(block, bets, tally);
                      });
}

Tally tally_misses(const LinearModels& models, const Rows& x, const Rows& y, const Split& split,
                   std::span<const double> tolerances, const Execution& execution) {
  if (!std::ranges::is_sorted(tolerances)) throw InputError("the tolerances must increase");
  // First a histogram: entry k counts the errors that exceed exactly k tolerances.
  Tally total = tally_blocks(
      one_by_one(models), x, y, split, empty_tally(split, tolerances.size() + 1, {}), execution,
      [&](ModelBlock& block, Tally& tally) {
        kernels::losses().absolute_errors(block.loss_task(models.clip()));
        for (Index i = 0; i < block.size(); ++i) {
          ++tally
                .losses[std::ranges::lower_bound(tolerances, block.result[i]) - tolerances.begin()];
        }
      });
  std::partial_sum(total.losses.rbegin(), total.losses.rend(), total.losses.rbegin());
  total.losses.erase(total.losses.begin());
  return total;
}

Tally tally_gaussian(const LinearModels& models, const Rows& x, const Rows& y, const Split& split,
                     std::optional<double> tolerance, std::span<const double> bets,
                     const Execution& execution) {
  if (tolerance) {
    require(*tolerance > 0 && std::isfinite(*tolerance), "tolerance", "positive", *tolerance);
  } else {
    require_finite_width(models.clip());
  }
  const Index directions = models.size() - 1;
  Tally empty = empty_tally(split, 1, bets);
  empty.by_shift.resize(directions);
  empty.by_log_spread.resize(directions);
  const auto score = [&](ModelBlock& block, Tally& tally) {
    block.sum_variances();
    const kernels::LossTask task = block.loss_task(models.clip(), tolerance.value_or(0));
    (tolerance ? kernels::losses().gaussian_misses
               : kernels::losses().gaussian_squared_errors)(task);
    add_losses(block, bets, tally);
    for (Index k = 0; k < directions; ++k) {
      tally.by_shift[k] += dot(task.by_mean, block.values(k + 1), task.size);
      tally.by_log_spread[k] += dot(task.by_variance, block.squares(k + 1), task.size);
    }
  };
  return tally_blocks(std::vector(split.parts(), models), x, y, split, empty, execution, score);
}

double constant_miss_rate(std::vector<double> targets, double tolerance) {
  if (targets.empty() || std::ranges::any_of(targets, [](double y) { return std::isnan(y); })) {
    throw InputError("a constant's miss rate needs targets, and none of them NaN");
  }
  require(tolerance >= 0, "tolerance", "at least 0", tolerance);
  std::ranges::sort(targets);
  Index most_hits = 0;
  for (Index first = 0, last = 0; last < std::ssize(targets); ++last) {
    while (targets[last] - targets[first] > 2 * tolerance) ++first;
    most_hits = std::max(most_hits, last - first + 1);
  }
  return 1 - static_cast<double>(most_hits) / static_cast<double>(targets.size());
}

}  // namespace pacbayes
