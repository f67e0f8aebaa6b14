#include <algorithm>
#include <cmath>
#include <deque>

#include "kernels/classification.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/glm/logistic.hpp"

namespace pacbayes {
namespace {

// Rows few enough to be still in cache when the statistics kernel reads them again.
constexpr Index narrow_task_rows = 4096;
// From this width the threads share one task's Hessian instead of holding one each.
constexpr Index wide_features = 256;
constexpr Index wide_compact_features = 2048;
constexpr Index wide_task_rows = 65536;

struct Expansion {
  double loss = 0;
  std::vector<double> gradient;
  Statistics curvature;  // of the rows, each weighted by its loss's second derivative

  void add(const Expansion& other) {
    loss += other.loss;
    add_multiple(1, other.gradient.data(), gradient.data(), std::ssize(gradient));
    curvature.merge(other.curvature);
  }
};

struct Workspace {
  Workspace(const LinearModel& classifier, const Rows& x)
      : random(classifier.rank() > 0), block(classifier, x) {}

  bool random;
  ModelBlock block;
  Panel labels{1};
  Panel weights{1};
  std::vector<double> curvatures;
};

Expansion expand(const Rows& x, const Rows& labels, const Rows* weights, Index first, Index end,
                 Workspace& space, const Execution& execution) {
  Expansion sum{0, std::vector<double>(x.columns() + 1), Statistics()};
  space.curvatures.resize(end - first + Panel::row_multiple);
  for (Index begin = first; begin < end; begin += ModelBlock::capacity) {
    space.block.load(begin);
    const Panel& design = space.block.design().dense();
    space.labels.load(labels, begin, design.size());
    if (weights != nullptr) {
      space.weights.load(*weights, begin, design.size());
    } else {
      std::fill_n(space.weights.column(0) + design.size(), Panel::row_multiple, 0.0);
      std::fill_n(space.weights.column(0), design.size(), 1.0);
    }
    double slopes[ModelBlock::capacity];
    const auto& kernel = kernels::classification();
    const double *label = space.labels.column(0), *weight = space.weights.column(0);
    double* curvatures = &space.curvatures[begin - first];
    sum.loss += space.random
                    ? kernel.expected_log_loss(space.block.means(), space.block.variances(), label,
                                               weight, design.padded_size(), slopes, curvatures)
                    : kernel.log_loss(space.block.means(), label, weight, design.padded_size(),
                                      slopes, curvatures);
    space.block.design().add_transposed(slopes, sum.gradient.data());
    sum.gradient.back() += dot(design.column(design.columns() - 1), slopes, design.size());
  }
  const Rows curvatures = Rows::row_major(space.curvatures.data(), end - first, 1);
  sum.curvature.update(x.slice(first, end), labels.slice(first, end), &curvatures, Precision::fast,
                       execution);
  return sum;
}

std::vector<double> flatten(const Expansion& expansion, const std::vector<double>& shift) {
  const Index features = std::ssize(shift);
  const Statistics& curvature = expansion.curvature;
  std::vector<double> terms{expansion.loss};
  terms.insert(terms.end(), expansion.gradient.begin(), expansion.gradient.end());
  if (curvature.rows() == 0) {
    terms.resize(terms.size() + triangle_size(features + 1));
    return terms;
  }
  std::vector<double> offsets(features + 1, 1.0);
  for (Index j = 0; j < features; ++j) {
    offsets[j] = (curvature.mean(j).hi - shift[j]) + curvature.mean(j).lo;
  }
  for (Index i = 0; i <= features; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const double centred = i < features ? curvature.cross(i, j, true).hi : 0.0;
      terms.push_back(centred + curvature.weight().hi * offsets[i] * offsets[j]);
    }
  }
  return terms;
}

}  // namespace

std::vector<double> log_loss_terms(const LinearModel& classifier, const Rows& x, const Rows& labels,
                                   const Rows* weights, const Execution& execution) {
  require_one_per_row(labels, x, "y");
  if (weights != nullptr) require_one_per_row(*weights, x, "sample_weight");
  require_within_limits(x.columns(), 1, {});
  const bool wide = x.dense().columns() >= wide_features || x.columns() >= wide_compact_features;
  const Execution across_tasks = wide ? Execution{1} : execution;
  const Execution within_task = wide ? execution : Execution{1};
  const Index task_rows =
      wide || (x.is_compact() && x.columns() > 64) ? wide_task_rows : narrow_task_rows;
  const Index tasks = ceil_divide(x.size(), task_rows);
  std::deque<Workspace> spaces;
  while (std::ssize(spaces) < across_tasks.workers(tasks)) spaces.emplace_back(classifier, x);

  Expansion total{0, std::vector<double>(classifier.features() + 1), Statistics()};
  ordered_reduce(
      across_tasks, tasks,
      [&](Index task, int worker) {
        const Index end = std::min(x.size(), (task + 1) * task_rows);
        return expand(x, labels, weights, task * task_rows, end, spaces[worker], within_task);
      },
      [&](const Expansion& part) { total.add(part); });
  // The blocks left the compact columns about zero.
  std::vector<double> compact_centre = classifier.centre();
  for (const Index column : x.dense_columns()) compact_centre[column] = 0;
  add_multiple(-total.gradient.back(), compact_centre.data(), total.gradient.data(), x.columns());
  return flatten(total, classifier.centre());
}

std::vector<double> leave_one_out_scores(const LinearModel& posterior, const Rows& x,
                                         const Rows& labels) {
  require_one_per_row(labels, x, "y");
  std::vector<double> scores(x.size());
  for_each_block(posterior, x, Execution{1}, [&](ModelBlock& block, Index begin) {
    for (Index i = 0; i < block.size(); ++i) {
      const double sign = 2 * labels.at(begin + i, 0) - 1;
      const double residual = 1 / (1 + std::exp(sign * block.means()[i]));
      const double pull = residual * block.variances()[i];
      const double leverage = (1 - residual) * pull;
      scores[begin + i] = block.means()[i] - sign * pull / std::max(1 - leverage, 1e-12);
    }
  });
  return scores;
}

}  // namespace pacbayes
