#include "pacbayes/certify/risks.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/losses.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {

void require_targets_within(const Rows& y, Interval range) {
  require_one_per_row(y, y, "y");
  constexpr double largest = std::numeric_limits<double>::max();
  const double low = std::max(range.low, -largest), high = std::min(range.high, largest);
  Panel panel(1, std::clamp<Index>(y.size(), 1, 2048));
  for (Index begin = 0; begin < y.size(); begin += panel.capacity()) {
    checkpoint();
    panel.load(y, begin, std::min(panel.capacity(), y.size() - begin));
    const double* first = panel.column(0);
    if (kernels::losses().all_within(first, panel.size(), low, high)) continue;
    const double* bad = std::find_if_not(
        first, first + panel.size(), [=](double value) { return value >= low && value <= high; });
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
  require_one_per_row(y, x, "y");
  const LevelRange apart = kept_apart(x.largest_category());
  std::vector<Statistics> totals(split.parts(), Statistics(x.columns(), 1, apart));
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

GaussianLoss GaussianLoss::squared_error(Interval range) {
  const double width = range.high - range.low;
  require(width > 0 && std::isfinite(width), "the range's width", "positive and finite", width);
  GaussianLoss loss;
  loss.kernel_ = kernels::losses().gaussian_squared_errors;
  loss.range_ = range;
  return loss;
}

GaussianLoss GaussianLoss::miss(double tolerance) {
  require(tolerance > 0 && std::isfinite(tolerance), "tolerance", "positive", tolerance);
  GaussianLoss loss;
  loss.kernel_ = kernels::losses().gaussian_misses;
  loss.tolerance_ = tolerance;
  return loss;
}

GaussianLoss GaussianLoss::wrong_sign() {
  GaussianLoss loss;
  loss.kernel_ = kernels::losses().gaussian_wrong_signs;
  return loss;
}

void GaussianLoss::evaluate(kernels::LossTask task) const {
  task.low = range_.low;
  task.high = range_.high;
  task.tolerance = tolerance_;
  kernel_(task);
}

void expected_losses(const LinearModel& model, const GaussianLoss& loss, const Rows& x,
                     const Rows& y, double* out, const Execution& execution) {
  require_one_per_row(y, x, "y");
  for_each_block(model, x, execution, [&](ModelBlock& block, Index begin) {
    std::array<double, ModelBlock::capacity> value, by_mean, by_variance;
    Panel targets(1);
    targets.load(y, begin, block.size());
    loss.evaluate({block.means(), block.variances(), targets.column(0), block.size(), 0, 0, 0,
                   value.data(), by_mean.data(), by_variance.data()});
    std::copy_n(value.data(), block.size(), out + begin);
  });
}

std::vector<double> sum_losses(std::span<const double> losses, std::span<const Index> parts,
                               std::span<const double> bets) {
  if (parts.size() != losses.size()) throw InputError("there must be one loss for each row");
  for (const double bet : bets) require(bet > 0 && bet <= 0.999, "a bet", "in (0, 0.999]", bet);
  constexpr Index block = 1024;
  std::array<double, block> counted{};
  std::vector<double> sums(bets.size() + 1);
  for (Index begin = 0; begin < std::ssize(losses); begin += block) {
    // Packed without a branch, which a random split would mispredict at every other row.
    Index size = 0;
    for (Index i = begin; i < std::min<Index>(begin + block, std::ssize(losses)); ++i) {
      counted[size] = losses[i];
      size += static_cast<Index>(parts[i] >= 0);
    }
    if (!kernels::losses().all_within(counted.data(), size, 0, 1)) {
      throw InputError("losses must be in [0, 1]");
    }
    sums[0] += kernels::losses().sum(counted.data(), size);
    for (std::size_t k = 0; k < bets.size(); ++k) {
      sums[k + 1] += kernels::losses().log_product(counted.data(), size, bets[k]);
    }
  }
  return sums;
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
