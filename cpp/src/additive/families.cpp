#include "pacbayes/additive/families.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "kernels/classification.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

constexpr Index family_block_rows = 512;
// An excess that adds less than this share to a typical count's variance is none.
constexpr double least_excess_share = 1e-4;

// The sum of log(1 + j * excess) over j < y, by Stirling's series, which does not cancel as
// differences of lgamma do. For an excess of 1 it is log y!.
double log_rising(double y, double excess) {
  double size = 1 / excess, skipped = 1;
  if (y == 0) return 0;
  while (size < 15) {
    skipped *= size / (size + y);
    size += 1;
  }
  const auto series = [](double x) {
    const double r = 1 / (x * x);
    return (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r / 1680))) / x;
  };
  return (size + y - 0.5) * std::log1p(y / size) - y + series(size + y) - series(size) +
         (skipped < 1 ? std::log(skipped) + y * std::log(size * excess) : 0);
}

// The part of a count's loss that depends on its mean.
double mean_loss(double y, double log_mean, double mean, double excess) {
  return (excess == 0 ? mean : (y + 1 / excess) * std::log1p(excess * mean)) - y * log_mean;
}

double count_curvature(double y, double mean, double excess) {
  return mean / (1 + excess * mean) * (1 + excess * y) / (1 + excess * mean);
}

// One block of rows.
class WorkingBlock {
 public:
  WorkingBlock(const FamilyState& state, const FamilyRows& rows, std::array<double*, 3> out)
      : state_(state), rows_(rows), out_(out), size_(std::ssize(rows.y)) {}

  FamilyTotals run(Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      require_target(i);
      totals_.weight += weight(i);
      totals_.count += weight(i) * rows_.y[i];
    }
    if (state_.family == Family::binomial) {
      two_classes(first, end);
    } else {
      for (Index i = first; i < end; ++i)
        state_.family == Family::multinomial ? classes(i) : count(i);
    }
    return totals_;
  }

 private:
  double weight(Index i) const { return rows_.weights.empty() ? 1 : rows_.weights[i]; }
  double score(Index k) const { return rows_.scores.empty() ? 0 : rows_.scores[k]; }

  void require_target(Index i) const {
    const double y = rows_.y[i];
    if (state_.family == Family::binomial || state_.family == Family::multinomial) {
      if (!(y >= 0 && y < static_cast<double>(std::max<Index>(state_.scores, 2)) &&
            y == std::floor(y))) {
        throw LocatedError(to_text(y) + " is not the code of a class", "y", i, {});
      }
    } else if (!(y >= 0 && y <= 0x1p53)) {
      throw LocatedError("a count must be from 0 to 2^53; got " + to_text(y), "y", i, {});
    }
    if (!rows_.offsets.empty() && !std::isfinite(rows_.offsets[i])) {
      throw LocatedError("the offset is not finite", "y", i, {});
    }
    if (!(weight(i) >= 0 && weight(i) < infinity)) {
      throw LocatedError("a weight must be finite and at least 0", "sample_weight", i, {});
    }
  }

  // Records score k of row i, given the loss's derivatives there and that of the log curvature.
  void write(Index i, Index k, double at, double slope, double curvature, double change) {
    // A row far on the wrong side has no curvature, and yet its move is no sign of having settled.
    const double lacking = std::abs(slope) / state_.reach - curvature;
    if (lacking > 0) totals_.moved += weight(i) * lacking * std::pow(moved(i, k), 2);
    curvature = std::max({curvature, std::abs(slope) / state_.reach, 1e-30});
    out_[0][k] = at - slope / curvature;
    out_[1][k] = weight(i) * curvature;
    if (!rows_.variances.empty()) out_[2][k] = rows_.variances[k] * change;
    totals_.squared_error += weight(i) * slope * slope / curvature;
  }

  double moved(Index i, Index k) {
    const double move = rows_.previous.empty() || weight(i) == 0 ? 0 : score(k) - rows_.previous[k];
    totals_.largest_move = std::max(totals_.largest_move, std::abs(move));
    return move;
  }

  void count(Index i) {
    const double y = rows_.y[i], excess = state_.excess, w = weight(i);
    const double offset = rows_.offsets.empty() ? 0 : rows_.offsets[i];
    const double log_mean =
        std::min(rows_.scores.empty() ? std::log(y + 0.5) : score(i) + offset, 150.0);
    const double mean = std::exp(log_mean), spread = 1 + excess * mean;
    const double curvature = count_curvature(y, mean, excess);
    write(i, i, log_mean - offset, (mean - y) / spread, curvature, (2 - spread) / spread);
    const double loss = mean_loss(y, log_mean, mean, excess);
    totals_.loss += w * (loss + log_rising(y, 1) - (excess > 0 ? log_rising(y, excess) : 0));
    totals_.deviance += 2 * w * (loss - (y > 0 ? mean_loss(y, std::log(y), y, excess) : 0));
    totals_.moved += w * curvature * std::pow(moved(i, i), 2);
    if (state_.family != Family::negative_binomial) return;

    // The row's share of the evidence, as the excess varies, by differences in its logarithm.
    const double leverage =
        rows_.variances.empty() ? state_.leverage : rows_.variances[i] * curvature;
    const double at = std::max(excess, least_excess_share / state_.mean_count), step = 0.003;
    const auto cost = [&](double other) {
      const double volume = std::log1p(other * y) - 2 * std::log1p(other * mean);
      return mean_loss(y, 0, mean, other) - log_rising(y, other) + leverage * volume / 2;
    };
    const double below = cost(at * std::exp(-step)), above = cost(at * std::exp(step));
    const double first = (above - below) / (2 * step);
    totals_.excess_slope += w * first / at;
    totals_.excess_curvature +=
        w * ((above - 2 * cost(at) + below) / (step * step) - first) / (at * at);
    totals_.excess_information += w * std::pow(mean / spread, 2) / 2;
  }

  void two_classes(Index first, Index end) {
    alignas(64) std::array<double, family_block_rows> scores{}, labels{}, ones{}, slopes,
        curvatures;
    for (Index i = first; i < end; ++i) {
      scores[i - first] = score(i);
      labels[i - first] = rows_.y[i];
      ones[i - first] = weight(i);
    }
    totals_.loss =
        kernels::classification().log_loss(scores.data(), labels.data(), ones.data(),
                                           family_block_rows, slopes.data(), curvatures.data());
    totals_.deviance = 2 * totals_.loss;
    for (Index i = first; i < end; ++i) {
      const double each = weight(i) > 0 ? 1 / weight(i) : 0, slope = each * slopes[i - first];
      write(i, i, score(i), slope, each * curvatures[i - first], 1 - 2 * (slope + rows_.y[i]));
      totals_.moved += curvatures[i - first] * std::pow(moved(i, i), 2);
      totals_.mistakes += (2 * rows_.y[i] - 1) * score(i) > 0 ? 0 : weight(i);
    }
  }

  void classes(Index i) {
    const Index count = state_.scores, own = static_cast<Index>(rows_.y[i]);
    double rival = -infinity, sum = 0, mean_move = 0, square_move = 0;
    for (Index k = 0; k < count; ++k)
      rival = k == own ? rival : std::max(rival, score(k * size_ + i));
    const double truth = score(own * size_ + i), top = std::max(rival, truth);
    shares_.resize(count);
    for (Index k = 0; k < count; ++k) sum += shares_[k] = std::exp(score(k * size_ + i) - top);
    // This makes the curvature exact for two classes, and for any number that are equally likely.
    const double between = static_cast<double>(count) / static_cast<double>(count - 1);
    for (Index k = 0; k < count; ++k) {
      const Index at = k * size_ + i;
      const double p = shares_[k] / sum, move = moved(i, at);
      write(i, at, score(at), k == own ? p - 1 : p, between * p * (1 - p), 0);
      mean_move += p * move;
      square_move += p * move * move;
    }
    totals_.loss += weight(i) * (std::log(sum) + top - truth);
    totals_.deviance = 2 * totals_.loss;
    totals_.moved += weight(i) * std::max(square_move - mean_move * mean_move, 0.0);
    totals_.mistakes += truth > rival ? 0 : weight(i);
  }

  const FamilyState& state_;
  const FamilyRows& rows_;
  std::array<double*, 3> out_;
  Index size_;
  FamilyTotals totals_;
  std::vector<double> shares_;
};

}  // namespace

FamilyTotals& FamilyTotals::operator+=(const FamilyTotals& other) {
  using T = FamilyTotals;
  for (const auto sum :
       {&T::weight, &T::count, &T::loss, &T::deviance, &T::mistakes, &T::squared_error, &T::moved,
        &T::excess_slope, &T::excess_curvature, &T::excess_information}) {
    this->*sum += other.*sum;
  }
  largest_move = std::max(largest_move, other.largest_move);
  return *this;
}

double FamilyTotals::next_excess(double excess) const {
  if (!(excess_information > 0 && count > 0)) return 0;
  // From 0, the expected curvature gives the estimate by moments.
  const double curvature =
      excess > 0 ? std::max(excess_curvature, excess_information / 8) : excess_information;
  const double next = excess - excess_slope / curvature, mean = count / weight;
  if (excess * mean > 0.05) return std::clamp(next, excess / 4, excess * 4);
  return next * mean > least_excess_share ? std::min(next, 100.0) : 0;
}

FamilyTotals working_rows(const FamilyState& state, const FamilyRows& rows, double* targets,
                          double* weights, double* tilts, const Execution& execution) {
  const Index size = std::ssize(rows.y);
  const auto fits = [&](std::span<const double> values, Index each) {
    return values.empty() || std::ssize(values) == each * size;
  };
  if ((state.family == Family::multinomial ? state.scores < 2 : state.scores != 1) ||
      !fits(rows.weights, 1) || !fits(rows.offsets, 1) || !fits(rows.scores, state.scores) ||
      !fits(rows.previous, state.scores) || !fits(rows.variances, state.scores)) {
    throw InputError("each row needs a score for each of at least two classes, or one score");
  }
  FamilyTotals totals;
  constexpr Index task_rows = 16 * family_block_rows;
  ordered_reduce(
      execution, ceil_divide(size, task_rows),
      [&](Index task, int) {
        FamilyTotals part;
        const Index end = std::min(size, (task + 1) * task_rows);
        for (Index first = task * task_rows; first < end; first += family_block_rows) {
          part += WorkingBlock(state, rows, {targets, weights, tilts})
                      .run(first, std::min(end, first + family_block_rows));
        }
        return part;
      },
      [&](const FamilyTotals& part) { totals += part; });
  return totals;
}

}  // namespace pacbayes
