#include "pacbayes/linear_models.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/panel.hpp"
#include "model_block.hpp"
#include "pacbayes/errors.hpp"

namespace pacbayes {
namespace {

bool all_finite(const double* values, Index size) {
  return std::all_of(values, values + size, [](double value) { return std::isfinite(value); });
}

// Calls visit(block, first row) on every block of x.
template <class Visit>
void for_each_block(const LinearModels& models, const Rows& x, const Execution& execution,
                    const Visit& visit) {
  const Index step = rows_per_task(models.features(), models.size());
  parallel_for(execution, ceil_divide(x.size(), step), [&](Index task, int) {
    ModelBlock block(models.features(), models.size());
    const Index end = std::min(x.size(), (task + 1) * step);
    for (Index begin = task * step; begin < end; begin += ModelBlock::capacity) {
      block.evaluate(models, x, begin);
      visit(block, begin);
    }
  });
}

double clipped(double value, Interval clip) {
  return std::min(std::max(value, clip.low), clip.high);
}

void require_size(const char* name, std::size_t size, Index expected) {
  require(std::cmp_equal(size, expected), name, std::to_string(expected).c_str(),
          static_cast<double>(size));
}

}  // namespace

LinearModels::LinearModels(std::vector<double> centre, Matrix functions, Interval clip)
    : centre_(std::move(centre)), functions_(std::move(functions)), clip_(clip) {
  if (size() < 1 || functions_.columns() != features() + 1) {
    throw InputError("each linear model needs a coefficient for every feature, and a level");
  }
  if (!all_finite(centre_.data(), features()) ||
      !all_finite(functions_.data(), size() * functions_.columns())) {
    throw InputError("a linear model's coefficients must be finite");
  }
  if (!(clip.low <= clip.high && clip.low < INFINITY && clip.high > -INFINITY)) {
    throw InputError("predictions cannot be clipped to an empty interval");
  }
}

LinearModels LinearModels::only(Index k) const {
  Matrix function(1, functions_.columns());
  std::copy_n(functions_.row(k), function.columns(), function.data());
  return {centre_, std::move(function), clip_};
}

Index rows_per_task(Index features, Index functions) {
  const Index blocks = (Index{1} << 22) / ((features + 1) * functions * ModelBlock::capacity);
  return std::clamp<Index>(blocks, 2, 32) * ModelBlock::capacity;
}

ModelBlock::ModelBlock(Index features, Index functions)
    : inputs_(features + 1), values_(functions), squares_(functions), targets_(1) {
  std::fill_n(inputs_.column(features), capacity, 1.0);
}

void ModelBlock::evaluate(const LinearModels& models, const Rows& x, Index begin) {
  require_size("the number of columns", x.columns(), models.features());
  checkpoint();
  const Index count = std::min(capacity, x.size() - begin);
  inputs_.load(x, begin, count, models.centre().data());
  inputs_.multiply(models.functions(), values_);
  double total = 0;
  for (Index k = 0; k < models.size(); ++k) total += kernels::losses().sum(values(k), count);
  if (std::isfinite(total)) return;
  x.require_finite("X");
  throw NumericalError("a prediction overflowed: rescale X and y");
}

void ModelBlock::load_targets(const Rows& y, Index begin) {
  targets_.load(y, begin, size());
  if (!std::isfinite(kernels::losses().sum(targets_.column(0), size()))) y.require_finite("y");
}

void ModelBlock::sum_variances() {
  variance.fill(0);
  for (Index k = 1; k < values_.columns(); ++k) {
    std::copy_n(values(k), values_.padded_size(), squares_.column(k));
    kernels::panel().square(squares_.column(k), values_.padded_size());
    add_multiple(1, squares(k), variance.data(), size());
  }
  if (!std::isfinite(kernels::losses().sum(variance.data(), size()))) {
    throw NumericalError("a prediction's variance overflowed: rescale X and y");
  }
}

kernels::LossTask ModelBlock::loss_task(Interval clip, double tolerance) {
  return {values(0), variance.data(), targets_.column(0), size(),         clip.low,
          clip.high, tolerance,       result.data(),      by_mean.data(), by_variance.data()};
}

void predict_average(const LinearModels& models, std::span<const double> weights, const Rows& x,
                     double* out, const Execution& execution) {
  require_size("the number of weights", weights.size(), models.size());
  const Interval clip = models.clip();
  for_each_block(models, x, execution, [&](ModelBlock& block, Index begin) {
    const Index size = block.size();
    block.result.fill(0);
    for (Index k = 0; k < models.size(); ++k) {
      const double* values = block.values(k);
      const double weight = weights[k];
      for (Index i = 0; i < size; ++i) block.result[i] += weight * clipped(values[i], clip);
    }
    // Rounding can take the mean just past an end.
    for (Index i = 0; i < size; ++i) out[begin + i] = clipped(block.result[i], clip);
  });
}

void predict_chosen(const LinearModels& models, std::span<const Index> choices, const Rows& x,
                    double* out, const Execution& execution) {
  require_size("the number of choices", choices.size(), x.size());
  if (std::ranges::any_of(choices, [&](Index k) { return k < 0 || k >= models.size(); })) {
    throw InputError("a choice names no model");
  }
  for_each_block(models, x, execution, [&](ModelBlock& block, Index begin) {
    for (Index i = 0; i < block.size(); ++i) {
      out[begin + i] = clipped(block.values(choices[begin + i])[i], models.clip());
    }
  });
}

void predict_gaussian_draw(const LinearModels& models, std::span<const double> normals,
                           const Rows& x, double* out, const Execution& execution) {
  require_size("the number of normal numbers", normals.size(), x.size());
  for_each_block(models, x, execution, [&](ModelBlock& block, Index begin) {
    block.sum_variances();
    for (Index i = 0; i < block.size(); ++i) {
      const double draw = block.values(0)[i] + std::sqrt(block.variance[i]) * normals[begin + i];
      out[begin + i] = clipped(draw, models.clip());
    }
  });
}

void predict_gaussian_mean(const LinearModels& models, const Rows& x, double* out,
                           const Execution& execution) {
  const double width = models.clip().high - models.clip().low;
  require(width > 0 && std::isfinite(width), "the range's width", "positive and finite", width);
  for_each_block(models, x, execution, [&](ModelBlock& block, Index begin) {
    block.sum_variances();
    kernels::losses().gaussian_means(block.loss_task(models.clip()));
    std::copy_n(block.result.data(), block.size(), out + begin);
  });
}

}  // namespace pacbayes
