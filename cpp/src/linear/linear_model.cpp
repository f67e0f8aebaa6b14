#include "pacbayes/linear/linear_model.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "kernels/classification.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

bool all_finite(const double* values, Index size) {
  return std::all_of(values, values + size, [](double value) { return std::isfinite(value); });
}

Matrix as_row(const std::vector<double>& values) {
  Matrix row(1, std::ssize(values));
  std::ranges::copy(values, row.data());
  return row;
}

}  // namespace

LinearModel::LinearModel(std::vector<double> centre, std::vector<double> mean, Matrix factor)
    : centre_(std::move(centre)), mean_(std::move(mean)), factor_(std::move(factor)) {
  const Index weights = features() + 1;
  if (std::ssize(mean_) != weights || factor_.columns() != weights) {
    throw InputError("a linear model's centre, mean and factor do not have matching shapes");
  }
  if (!all_finite(centre_.data(), features()) || !all_finite(mean_.data(), weights) ||
      !all_finite(factor_.data(), rank() * weights)) {
    throw InputError("a linear model's weights must be finite");
  }
}

LinearModel::LinearModel(std::vector<double> centre, const std::vector<double>& mean)
    : LinearModel(std::move(centre), mean, Matrix(0, std::ssize(mean))) {}

LinearModel LinearModel::with_spread(double spread) const {
  Matrix factor(spread == 0 ? 0 : rank(), features() + 1);
  add_multiple(spread, factor_.data(), factor.data(), factor.rows() * factor.columns());
  return {centre_, mean_, std::move(factor)};
}

LinearModel LinearModel::about(std::vector<double> centre) const {
  LinearModel moved(std::move(centre), mean_, factor_);
  std::vector<double> move = moved.centre_;
  add_multiple(-1, centre_.data(), move.data(), features());
  const auto follow = [&](double* weights) {
    weights[features()] += dot(weights, move.data(), features());
  };
  follow(moved.mean_.data());
  for (Index k = 0; k < rank(); ++k) follow(moved.factor_.row(k));
  return moved;
}

LinearModel LinearModel::draw(std::span<const double> z) const {
  require(std::ssize(z) == rank(), "the number of coordinates", "the model's rank",
          static_cast<double>(z.size()));
  std::vector<double> weights = mean_;
  for (Index k = 0; k < rank(); ++k) {
    add_multiple(z[k], factor_.row(k), weights.data(), features() + 1);
  }
  return {centre_, weights};
}

Matrix LinearModel::covariance() const {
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

ModelBlock::ModelBlock(const LinearModel& model, const Rows& x)
    : model_(&model),
      x_(x),
      mean_(as_row(model.mean())),
      mean_product_(mean_, model.centre(), x),
      factor_product_(model.factor(), model.centre(), x),
      design_(x),
      whitened_(std::max<Index>(model.rank(), 1)),
      moments_(2) {}

void ModelBlock::load(Index begin) {
  checkpoint();
  design_.load(begin, std::min(capacity, x_.size() - begin), model_->centre().data());
  mean_product_.apply(design_, moments_);
  factor_product_.apply(design_, whitened_);
  std::fill_n(variances(), padded_size(), 0.0);
  for (Index k = 0; k < model_->rank(); ++k) {
    kernels::classification().add_squares(whitened_.column(k), variances(), padded_size());
  }
  if (std::isfinite(dot(means(), variances(), size()))) return;
  for (Index i = 0; i < size(); ++i) {
    if (std::isfinite(means()[i]) && std::isfinite(variances()[i])) continue;
    x_.require_finite("X");
    throw LocatedOverflow("the values are too large to predict from", "X", begin + i, {});
  }
}

void for_each_block(const LinearModel& model, const Rows& x, const Execution& execution,
                    const std::function<void(ModelBlock&, Index)>& visit) {
  const Index work_per_block =
      (x.dense().columns() + 1) * (model.rank() + 1) * ModelBlock::capacity;
  const Index step = std::clamp<Index>((1 << 22) / work_per_block, 2, 32) * ModelBlock::capacity;
  const Index tasks = ceil_divide(x.size(), step);
  std::vector<std::optional<ModelBlock>> blocks(execution.workers(tasks));
  parallel_for(execution, tasks, [&](Index task, int worker) {
    auto& own = blocks[worker];
    ModelBlock& block = own ? *own : own.emplace(model, x);
    const Index end = std::min(x.size(), (task + 1) * step);
    for (Index begin = task * step; begin < end; begin += ModelBlock::capacity) {
      block.load(begin);
      visit(block, begin);
    }
  });
}

void require_one_per_row(const Rows& column, const Rows& x, const char* name) {
  if (column.columns() != 1 || column.size() != x.size()) {
    throw InputError(std::string(name) + " must have one value for each row of X");
  }
}

}  // namespace pacbayes
