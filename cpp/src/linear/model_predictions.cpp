#include "pacbayes/linear/model_predictions.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <string>
#include <utility>

#include "kernels/chosen.hpp"
#include "kernels/classification.hpp"
#include "kernels/losses.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

using BlockColumn = std::array<double, ModelBlock::capacity>;

double clipped(double value, Interval clip) {
  return std::min(std::max(value, clip.low), clip.high);
}

void require_size(const char* name, std::size_t size, Index expected) {
  require(std::cmp_equal(size, expected), name, std::to_string(expected).c_str(),
          static_cast<double>(size));
}

Index named_function(Index choice, const LinearModel& functions) {
  if (choice >= functions.rank()) throw InputError("a choice names no function");
  return std::max<Index>(choice, 0);
}

// For dense rows and a mean of zero: the numbers of ModelBlock, without those of the functions that
// were not chosen. False if it cannot, or if any is so large that ModelBlock would refuse it.
bool predict_only_chosen(const LinearModel& functions, Interval clip,
                         std::span<const Index> choices, const Rows& x, double* out,
                         const Execution& execution) {
  const Index d = functions.features();
  if (x.is_compact() || x.index() != nullptr || x.columns() != d || functions.rank() == 0 ||
      std::ranges::count(functions.mean(), 0.0) <= d) {
    return false;
  }
  constexpr Index block = 512, task_rows = 8 * block;
  std::atomic<bool> finite = true;
  parallel_for(execution, ceil_divide(x.size(), task_rows), [&](Index task, int) {
    const Index end = std::min(x.size(), (task + 1) * task_rows);
    for (Index begin = task * task_rows; begin < end; begin += block) {
      const Index count = std::min(block, end - begin);
      std::array<const double*, block> weights;
      std::array<double, block> sums{};
      for (Index i = 0; i < count; ++i) {
        weights[i] = functions.factor().row(named_function(choices[begin + i], functions));
      }
      for (Index first = 0; ColumnGroup group : x.groups()) {
        group.data += begin * group.row_stride;
        kernels::chosen().add_products(
            {group, count, functions.centre().data(), weights.data(), first, sums.data()});
        first += group.columns;
      }
      for (Index i = 0; i < count; ++i) sums[i] += weights[i][d];
      if (!std::isfinite(dot(sums.data(), sums.data(), count))) finite = false;
      for (Index i = 0; i < count; ++i) out[begin + i] = clipped(sums[i], clip);
    }
  });
  return finite;
}

}  // namespace

void predict_moments(const LinearModel& model, const Rows& x, double* mean, double* spread,
                     const Execution& execution) {
  for_each_block(model, x, execution, [&](ModelBlock& block, Index begin) {
    std::copy_n(block.means(), block.size(), mean + begin);
    for (Index i = 0; i < block.size(); ++i) spread[begin + i] = std::sqrt(block.variances()[i]);
  });
}

void predict_draws(const LinearModel& model, Interval clip, std::span<const double> normals,
                   const Rows& x, double* out, const Execution& execution) {
  if (!normals.empty()) require_size("the number of normal numbers", normals.size(), x.size());
  const LinearModel used = model.with_spread(normals.empty() ? 0 : 1);
  for_each_block(used, x, execution, [&](ModelBlock& block, Index begin) {
    double* values = block.means();
    const Index size = block.size();
    for (Index i = 0; i < size && !normals.empty(); ++i) {
      values[i] += normals[begin + i] * std::sqrt(block.variances()[i]);
    }
    for (Index i = 0; i < size; ++i) out[begin + i] = clipped(values[i], clip);
  });
}

void predict_mean_of_draws(const LinearModel& model, Interval clip, const Rows& x, double* out,
                           const Execution& execution) {
  const double width = clip.high - clip.low;
  require(width > 0 && std::isfinite(width), "the range's width", "positive and finite", width);
  for_each_block(model, x, execution, [&](ModelBlock& block, Index begin) {
    BlockColumn means;
    kernels::losses().gaussian_means({block.means(), block.variances(), nullptr, block.size(),
                                      clip.low, clip.high, 0, means.data(), nullptr, nullptr});
    std::copy_n(means.data(), block.size(), out + begin);
  });
}

void predict_average(const LinearModel& functions, Interval clip, std::span<const double> weights,
                     const Rows& x, double* out, const Execution& execution) {
  require_size("the number of weights", weights.size(), functions.rank());
  for_each_block(functions, x, execution, [&](ModelBlock& block, Index begin) {
    const Index size = block.size();
    const double* means = block.means();
    BlockColumn sums{};
    for (Index k = 0; k < functions.rank(); ++k) {
      const double* values = block.whitened().column(k);
      const double weight = weights[k];
      for (Index i = 0; i < size; ++i) sums[i] += weight * clipped(means[i] + values[i], clip);
    }
    // Rounding can take the mean just past an end.
    for (Index i = 0; i < size; ++i) out[begin + i] = clipped(sums[i], clip);
  });
}

void predict_chosen(const LinearModel& functions, Interval clip, std::span<const Index> choices,
                    const Rows& x, double* out, const Execution& execution) {
  require_size("the number of choices", choices.size(), x.size());
  if (predict_only_chosen(functions, clip, choices, x, out, execution)) return;
  for_each_block(functions, x, execution, [&](ModelBlock& block, Index begin) {
    for (Index i = 0; i < block.size(); ++i) {
      const Index k = named_function(choices[begin + i], functions);
      out[begin + i] = clipped(block.means()[i] + block.whitened().column(k)[i], clip);
    }
  });
}

void class_probabilities(const LinearModel& model, const Rows& x, double* out,
                         const Execution& execution) {
  for_each_block(model, x, execution, [&](ModelBlock& block, Index begin) {
    // The smaller probability is the one computed, so that it keeps its relative accuracy.
    BlockColumn smaller;
    const Index padded = block.padded_size();
    for (Index i = 0; i < padded; ++i) smaller[i] = std::abs(block.means()[i]);
    kernels::classification().logistic_error(smaller.data(), block.variances(), padded,
                                             smaller.data());
    for (Index i = 0; i < block.size(); ++i) {
      const int likelier = block.means()[i] > 0 ? 1 : 0;
      out[2 * (begin + i) + likelier] = 1 - smaller[i];
      out[2 * (begin + i) + 1 - likelier] = smaller[i];
    }
  });
}

}  // namespace pacbayes
