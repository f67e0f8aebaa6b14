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

void add_losses(const kernels::LossTask& task, std::span<const double> bets, Tally& tally) {
  tally.losses[0] += kernels::losses().sum(task.value, task.size);
  for (std::size_t k = 0; k < bets.size(); ++k) {
    tally.log_products[k] += kernels::losses().log_product(task.value, task.size, bets[k]);
  }
}

// Adds up what tally_rows(block, begin, end, tally) finds in each piece of the rows.
template <class TallyRows>
Tally tally_pieces(const LinearModels& models, const Rows& x, const Rows& y, const Tally& empty,
                   const Execution& execution, const TallyRows& tally_rows) {
  require_one_target(x, y);
  const Index step = rows_per_task(models.features(), models.size());
  const auto tally_task = [&](Index task, int) {
    Tally tally = empty;
    ModelBlock block(models.features(), models.size());
    tally_rows(block, task * step, std::min(x.size(), (task + 1) * step), tally);
    return tally;
  };
  Tally total = empty;
  ordered_reduce(execution, ceil_divide(x.size(), step), tally_task,
                 [&](const Tally& tally) { total.add(tally); });
  return total;
}

// Calls score(task, tally) with blocks of the rows in some part, each with its own part's
// prediction. Reading every row in order for every function is faster than gathering each part.
template <class Score>
Tally tally_own_parts(const LinearModels& models, const Rows& x, const Rows& y, const Split& split,
                      const Tally& empty, const Execution& execution, const Score& score) {
  const Index parts = split.parts();
  require(models.size() == parts, "the number of models", "that of the parts",
          static_cast<double>(models.size()));
  const auto tally_rows = [&](ModelBlock& block, Index first, Index end, Tally& tally) {
    ModelBlock::Column predictions{}, targets{};
    std::array<Index, ModelBlock::capacity> slots{};
    std::vector<Index> sizes(parts + 2);
    std::vector<const double*> values(parts + 2, block.values(0));
    for (Index part = 0; part < parts; ++part) values[part + 1] = block.values(part);
    const auto models_count = static_cast<std::size_t>(parts);
    for (Index begin = first; begin < end; begin += ModelBlock::capacity) {
      block.evaluate(models, x, begin);
      block.load_targets(y, begin);
      kernels::LossTask task = block.loss_task(models.clip());
      split.find_slots(begin, task.size, slots.data());
      Index kept = 0;
      for (Index i = 0; i < task.size; ++i) {
        const Index slot = slots[i];
        predictions[kept] = values[slot][i];
        targets[kept] = task.target[i];
        kept += static_cast<Index>(static_cast<std::size_t>(slot - 1) < models_count);
        ++sizes[slot];
      }
      task.mean = predictions.data();
      task.target = targets.data();
      task.size = kept;
      score(task, tally);
    }
    std::copy_n(sizes.begin() + 1, parts, tally.rows.begin());
  };
  return tally_pieces(models, x, y, empty, execution, tally_rows);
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
  std::vector<Statistics> totals(split.parts(), Statistics(x.columns(), 1));
  // Wide rows have large statistics, so the threads share one part at a time.
  const bool narrow = x.columns() <= 64;
  const Index step = narrow ? 1 << 17 : 1 << 18;
  const auto deal = [&](Index task) {
    return split.deal(task * step, std::min(x.size(), (task + 1) * step));
  };
  const Index tasks = ceil_divide(x.size(), step);
  // An inexact sum cannot make a certificate false, so only few rows get extended precision.
  const bool few = x.size() <= (narrow ? 1 << 14 : step);
  if (few || !narrow) {
    for (Index task = 0; task < tasks; ++task) {
      const auto parts = deal(task);
      for (Index part = 0; part < split.parts(); ++part) {
        if (parts[part].empty()) continue;
        totals[part].update(x.select(parts[part]), y.select(parts[part]), nullptr,
                            few ? Precision::automatic : Precision::fast, execution);
      }
    }
    return totals;
  }
  // Narrow ones are limited by memory, so each thread sums all parts of a piece together.
  ordered_reduce(
      execution, tasks, [&](Index task, int) { return Statistics::of_parts(x, y, deal(task)); },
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
  return tally_own_parts(models, x, y, split, empty_tally(split, 1, bets), execution,
                         [&](const kernels::LossTask& task, Tally& tally) {
                           kernels::losses().squared_errors(task);
                           add_losses(task, bets, tally);
                         });
}

Tally tally_misses(const LinearModels& models, const Rows& x, const Rows& y, const Split& split,
                   std::span<const double> tolerances, const Execution& execution) {
  if (!std::ranges::is_sorted(tolerances)) throw InputError("the tolerances must increase");
  // First a histogram: entry k counts the errors that exceed exactly k tolerances.
  const auto score = [&](const kernels::LossTask& task, Tally& tally) {
    kernels::losses().absolute_errors(task);
    if (tolerances.size() == 1) {
      const auto misses = [tolerance = tolerances[0]](double error) { return error > tolerance; };
      tally.losses[1] +=
          static_cast<double>(std::count_if(task.value, task.value + task.size, misses));
      return;
    }
    for (Index i = 0; i < task.size; ++i) {
      ++tally.losses[std::ranges::lower_bound(tolerances, task.value[i]) - tolerances.begin()];
    }
  };
  const Tally empty = empty_tally(split, tolerances.size() + 1, {});
  Tally total = tally_own_parts(models, x, y, split, empty, execution, score);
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
    add_losses(task, bets, tally);
    for (Index k = 0; k < directions; ++k) {
      tally.by_shift[k] += dot(task.by_mean, block.values(k + 1), task.size);
      tally.by_log_spread[k] += dot(task.by_variance, block.squares(k + 1), task.size);
    }
  };
  const auto tally_rows = [&](ModelBlock& block, Index first, Index end, Tally& tally) {
    const auto parts = split.deal(first, end);
    for (Index part = 0; part < split.parts(); ++part) {
      const Rows part_x = x.select(parts[part]), part_y = y.select(parts[part]);
      tally.rows[part] = static_cast<double>(part_x.size());
      for (Index begin = 0; begin < part_x.size(); begin += ModelBlock::capacity) {
        block.evaluate(models, part_x, begin);
        block.load_targets(part_y, begin);
        score(block, tally);
      }
    }
  };
  return tally_pieces(models, x, y, empty, execution, tally_rows);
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
