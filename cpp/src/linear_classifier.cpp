#include "pacbayes/linear_classifier.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "kernels/classification.hpp"
#include "pacbayes/errors.hpp"
#include "pacbayes/splitting.hpp"

namespace pacbayes {
namespace {

bool all_finite(const double* values, Index size) {
  return std::all_of(values, values + size, [](double value) { return std::isfinite(value); });
}

// The sum of visit(block, first row) over the blocks of x, added in a fixed order.
template <class Visit>
ErrorCount over_blocks(const GaussianClassifier& classifier, const Rows& x,
                       const Execution& execution, const Visit& visit) {
  const Index task_rows = ScoredBlock::capacity * (classifier.features() < 128 ? 16 : 2);
  const Index tasks = ceil_divide(x.size(), task_rows);
  std::vector<ScoredBlock> blocks;
  blocks.reserve(execution.workers(tasks));
  while (std::ssize(blocks) < execution.workers(tasks)) blocks.emplace_back(classifier);
  const auto add = [](ErrorCount& sum, ErrorCount part) {
    sum.errors += part.errors;
    sum.rows += part.rows;
  };
  ErrorCount total;
  ordered_reduce(
      execution, tasks,
      [&](Index task, int worker) {
        ErrorCount sum;
        const Index end = std::min(x.size(), (task + 1) * task_rows);
        for (Index begin = task * task_rows; begin < end; begin += ScoredBlock::capacity) {
          blocks[worker].load(x, begin);
          add(sum, visit(blocks[worker], begin));
        }
        return sum;
      },
      [&](ErrorCount part) { add(total, part); });
  return total;
}

}  // namespace

GaussianClassifier::GaussianClassifier(std::vector<double> shift, std::vector<double> mean,
                                       Matrix factor)
    : shift_(std::move(shift)), mean_(std::move(mean)), factor_(std::move(factor)) {
  const Index weights = features() + 1;
  if (std::ssize(mean_) != weights || factor_.columns() != weights || rank() > weights) {
    throw InputError("a classifier's shift, mean and factor do not have matching shapes");
  }
  if (!all_finite(shift_.data(), features()) || !all_finite(mean_.data(), weights) ||
      !all_finite(factor_.data(), rank() * weights)) {
    throw InputError("a classifier's weights must be finite");
  }
}

GaussianClassifier GaussianClassifier::with_spread(double spread) const {
  Matrix factor(spread == 0 ? 0 : rank(), features() + 1);
  add_multiple(spread, factor_.data(), factor.data(), factor.rows() * factor.columns());
  return {shift_, mean_, std::move(factor)};
}

GaussianClassifier GaussianClassifier::unshifted() const {
  const auto unshift = [this](double* weights) {
    weights[features()] -= dot(weights, shift_.data(), features());
  };
  std::vector<double> mean = mean_;
  Matrix factor = factor_;
  unshift(mean.data());
  for (Index k = 0; k < rank(); ++k) unshift(factor.row(k));
  return {std::vector<double>(features()), std::move(mean), std::move(factor)};
}

Matrix GaussianClassifier::covariance() const {
  const Index weights = features() + 1;
  Matrix covariance(weights, weights);
  for (Index i = 0; i < weights; ++i) {
    checkpoint();
    for (Index k = 0; k < rank(); ++k) {
      if (factor_(k, i) != 0) add_multiple(factor_(k, i), factor_.row(k), covariance.row(i), i + 1);
    }
    for (Index j = 0; j < i; ++j) covariance(j, i) = covariance(i, j);
  }
  return covariance;
}

ScoredBlock::ScoredBlock(const GaussianClassifier& classifier)
    : classifier_(&classifier),
      mean_(1, classifier.features() + 1),
      design_(classifier.features() + 1),
      whitened_(std::max<Index>(classifier.rank(), 1)),
      moments_(2) {
  std::ranges::copy(classifier.mean(), mean_.data());
  std::fill_n(design_.column(classifier.features()), capacity, 1.0);
}

void ScoredBlock::load(const Rows& x, Index begin) {
  if (x.columns() != classifier_->features()) {
    throw InputError("X has " + std::to_string(x.columns()) + " columns, but the classifier has " +
                     std::to_string(classifier_->features()));
  }
  checkpoint();
  design_.load(x, begin, std::min(capacity, x.size() - begin), classifier_->shift().data());
  design_.multiply(mean_, moments_);
  design_.multiply(classifier_->factor(), whitened_);
  std::fill_n(variances(), design_.padded_size(), 0.0);
  for (Index k = 0; k < classifier_->rank(); ++k) {
    kernels::classification().add_squares(whitened_.column(k), variances(), design_.padded_size());
  }
  if (std::isfinite(dot(means(), variances(), design_.size()))) return;
  for (Index i = 0; i < design_.size(); ++i) {
    if (std::isfinite(means()[i]) && std::isfinite(variances()[i])) continue;
    x.require_finite("X");
    throw LocatedError("the values are too large to score", "X", begin + i, {});
  }
}

void score_rows(const GaussianClassifier& classifier, const Rows& x, const double* noise,
                double* scores, const Execution& execution) {
  const GaussianClassifier used = classifier.with_spread(noise != nullptr ? 1 : 0);
  over_blocks(used, x, execution, [&](ScoredBlock& block, Index begin) {
    std::copy_n(block.means(), block.design().size(), scores + begin);
    for (Index i = 0; noise != nullptr && i < block.design().size(); ++i) {
      scores[begin + i] += noise[begin + i] * std::sqrt(block.variances()[i]);
    }
    return ErrorCount{};
  });
}

void class_probabilities(const GaussianClassifier& classifier, const Rows& x, double* probabilities,
                         const Execution& execution) {
  over_blocks(classifier, x, execution, [&](ScoredBlock& block, Index begin) {
    // The smaller probability is the one computed, so that it keeps its relative accuracy.
    double smaller[ScoredBlock::capacity];
    const Index padded = block.design().padded_size();
    for (Index i = 0; i < padded; ++i) smaller[i] = std::abs(block.means()[i]);
    kernels::classification().logistic_error(smaller, block.variances(), padded, smaller);
    for (Index i = 0; i < block.design().size(); ++i) {
      const int likelier = block.means()[i] > 0 ? 1 : 0;
      probabilities[2 * (begin + i) + likelier] = 1 - smaller[i];
      probabilities[2 * (begin + i) + 1 - likelier] = smaller[i];
    }
    return ErrorCount{};
  });
}

ErrorCount count_errors(const GaussianClassifier& classifier, LabelRule rule, const Rows& x,
                        const Rows& labels, const CountedRows& counted,
                        const Execution& execution) {
  require_one_per_row(labels, x, "y");
  const auto& kernel = kernels::classification();
  return over_blocks(classifier, x, execution, [&](ScoredBlock& block, Index begin) {
    const Index size = block.design().size();
    Panel label_panel(1);
    label_panel.load(labels, begin, size);
    const double* label = label_panel.column(0);
    double* margins = block.means();
    for (Index i = 0; i < size; ++i) margins[i] *= 2 * label[i] - 1;
    double errors[ScoredBlock::capacity];
    (rule == LabelRule::sign ? kernel.sign_error : kernel.logistic_error)(
        margins, block.variances(), block.design().padded_size(), errors);
    ErrorCount sum;
    for (Index i = 0; i < size; ++i) {
      if (row_key(counted.seed, counted.offset + begin + i) < counted.lowest_key) continue;
      const bool certain = rule == LabelRule::sign && block.variances()[i] == 0;
      const bool wrong = margins[i] < 0 || (margins[i] == 0 && label[i] == 1);
      sum.errors += certain ? static_cast<double>(wrong) : errors[i];
      ++sum.rows;
    }
    return sum;
  });
}

void require_one_per_row(const Rows& column, const Rows& x, const char* name) {
  if (column.columns() != 1 || column.size() != x.size()) {
    throw InputError(std::string(name) + " must have one value for each row of X");
  }
}

}  // namespace pacbayes
