// The loops over the rows of a matrix of losses or predictions.
#include <algorithm>
#include <cmath>
#include <string>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/certify/voters.hpp"
#include "pacbayes/rows/panel.hpp"

namespace pacbayes::voters {
namespace {

constexpr Index block_values = 131'072;

// Calls visit(panel, first row) on consecutive blocks of the rows.
template <class Visit>
void for_each_panel(const Rows& rows, Index least_capacity, const Visit& visit) {
  const Index fitting = block_values / std::max<Index>(rows.columns(), 1) / 8 * 8;
  Panel panel(rows.columns(), std::clamp<Index>(fitting, least_capacity, 2048));
  for (Index begin = 0; begin < rows.size(); begin += panel.capacity()) {
    checkpoint();
    panel.load(rows, begin, std::min(panel.capacity(), rows.size() - begin));
    visit(panel, begin);
  }
}

void check_range(bounds::Range range) {
  const double width = range.upper - range.lower;
  require(width > 0 && std::isnormal(width * width), "the width of target_range",
          "positive, with a finite square", width);
}

double clipped(double prediction, bounds::Range range, Index row, Index voter) {
  if (std::isnan(prediction)) throw LocatedError("the value is NaN", "predictions", row, {voter});
  return std::clamp(prediction, range.lower, range.upper);
}

void check_targets(const Targets& targets, Index rows) {
  check_range(targets.range);
  require(std::ssize(targets.values) == rows, "the length of y", "the number of rows",
          targets.values.size());
  for (Index i = 0; i < rows; ++i) {
    const double y = targets.values[i];
    if (!(y >= targets.range.lower && y <= targets.range.upper)) {
      throw LocatedError(to_text(y) + " is outside target_range", "y", i, {});
    }
  }
}

double error_of(double value, const std::optional<Targets>& targets, Index row, Index voter) {
  if (targets) {
    const bounds::Range range = targets->range;
    return (clipped(value, range, row, voter) - targets->values[row]) / (range.upper - range.lower);
  }
  if (!(value >= 0 && value <= 1)) {
    throw LocatedError("a loss must be in [0, 1]; got " + to_text(value), "losses", row, {voter});
  }
  return value;
}

// Sums over pairs of voters, in the lower triangles. max(a b, 0) = a+ b+ + a- b-, so with a voter's
// positive and negative errors end to end, each sum is one dot product.
class PairSums {
 public:
  PairSums(Index voters, bool signed_errors, bool masked)
      : products_(voters, voters), overlaps_(masked ? voters : 0, voters), signed_(signed_errors) {}

  // `errors` is zero where a row is not counted. `counted` starts at the panel's first row.
  void add(const Panel& errors, std::span<const bool> counted, const Execution& execution) {
    const Index voters = errors.columns(), size = errors.size();
    Matrix parts(voters, signed_ ? 2 * size : size), masks(overlaps_.rows(), size);
    for (Index j = 0; j < voters; ++j) {
      for (Index i = 0; i < size; ++i) {
        const double error = errors.column(j)[i];
        parts(j, i) = std::max(error, 0.0);
        if (signed_) parts(j, size + i) = std::max(-error, 0.0);
        if (!counted.empty()) masks(j, i) = counted[i * voters + j] ? 1 : 0;
      }
    }
    const bool worth_threads = voters * voters * size > 4'000'000;
    parallel_for(worth_threads ? execution : Execution{1}, voters, [&](Index task, int /*worker*/) {
      const Index j = voters - 1 - task;  // the longest first
      for (Index k = 0; k <= j; ++k) {
        products_(j, k) += dot(parts.row(j), parts.row(k), parts.columns());
        if (!counted.empty()) overlaps_(j, k) += dot(masks.row(j), masks.row(k), size);
      }
    });
  }

  void finish(Index rows, Scorecard& card) {
    card.least_overlap = rows;
    for (Index j = 0; j < products_.rows(); ++j) {
      for (Index k = 0; k <= j; ++k) {
        const double shared = overlaps_.rows() > 0 ? overlaps_(j, k) : rows;
        products_(k, j) = products_(j, k) = shared > 0 ? products_(j, k) / shared : 1.0;
        card.least_overlap = std::min(card.least_overlap, shared);
      }
    }
    card.tandem = std::move(products_);
  }

 private:
  Matrix products_;
  Matrix overlaps_;
  bool signed_;
};

void check_shapes(const Rows& rows, std::span<const double> weights, Index results) {
  require(rows.columns() == std::ssize(weights), "the number of voters", "that of the weights",
          rows.columns());
  require(rows.size() == results, "the number of rows", "that of the results", rows.size());
}

}  // namespace

Scorecard score_voters(const Rows& values, const std::optional<Targets>& targets,
                       std::span<const bool> counted, bool pairs, const Execution& execution) {
  const Index voters = values.columns();
  require(voters > 0, "the number of voters", "at least 1", voters);
  require(!pairs || voters <= max_paired_voters, "the number of voters",
          "at most 5000 for the tandem bound", voters);
  require(counted.empty() || std::ssize(counted) == values.size() * voters, "the size of counted",
          "that of the losses or predictions", counted.size());
  if (targets) check_targets(*targets, values.size());

  Scorecard result;
  result.risks.resize(voters);
  result.counts.resize(voters);
  PairSums pair_sums(pairs ? voters : 0, targets.has_value(), !counted.empty());
  for_each_panel(values, pairs ? 256 : 8, [&](Panel& panel, Index begin) {
    for (Index j = 0; j < voters; ++j) {
      double* errors = panel.column(j);
      double sum = 0;
      Index count = 0;
      for (Index i = 0; i < panel.size(); ++i) {
        const bool counts = counted.empty() || counted[(begin + i) * voters + j];
        const double error = errors[i] = counts ? error_of(errors[i], targets, begin + i, j) : 0.0;
        result.zero_one &= error * (1 - error) == 0;
        sum += targets ? error * error : error;
        count += counts ? 1 : 0;
      }
      result.risks[j] += sum;
      result.counts[j] += count;
    }
    if (pairs)
      pair_sums.add(panel, counted.subspan(counted.empty() ? 0 : begin * voters), execution);
  });
  for (Index j = 0; j < voters; ++j) {
    result.risks[j] = result.counts[j] > 0 ? result.risks[j] / result.counts[j] : 1.0;
  }
  if (pairs) pair_sums.finish(values.size(), result);
  return result;
}

void plurality(const Rows& votes, std::span<const double> weights, Index classes,
               std::span<Index> winners) {
  check_shapes(votes, weights, std::ssize(winners));
  std::vector<double> mass(std::max<Index>(classes, 1));
  for_each_panel(votes, 8, [&](const Panel& panel, Index begin) {
    for (Index i = 0; i < panel.size(); ++i) {
      for (Index j = 0; j < panel.columns(); ++j) {
        const double vote = panel.column(j)[i];
        require(vote >= 0 && vote < classes, "a vote", "the index of a class", vote);
        mass[static_cast<Index>(vote)] += weights[j];
      }
      // Only the classes that were named are visited, so the cost does not grow with `classes`.
      Index winner = 0;
      double heaviest = -1;
      for (Index j = 0; j < panel.columns(); ++j) {
        const auto vote = static_cast<Index>(panel.column(j)[i]);
        const double weight = std::exchange(mass[vote], 0.0);
        if (weight > heaviest || (weight == heaviest && vote < winner)) {
          heaviest = weight;
          winner = vote;
        }
      }
      winners[begin + i] = winner;
    }
  });
}

void clipped_average(const Rows& predictions, std::span<const double> weights, bounds::Range range,
                     std::span<double> averages) {
  check_shapes(predictions, weights, std::ssize(averages));
  check_range(range);
  std::ranges::fill(averages, 0.0);
  for_each_panel(predictions, 8, [&](const Panel& panel, Index begin) {
    for (Index j = 0; j < panel.columns(); ++j) {
      for (Index i = 0; i < panel.size(); ++i) {
        averages[begin + i] += weights[j] * clipped(panel.column(j)[i], range, begin + i, j);
      }
    }
  });
  for (double& average : averages) average = std::clamp(average, range.lower, range.upper);
}

}  // namespace pacbayes::voters
