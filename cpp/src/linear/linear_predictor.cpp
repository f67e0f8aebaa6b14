#include "pacbayes/linear/linear_predictor.hpp"

#include <cmath>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/rows/panel.hpp"

namespace pacbayes {
namespace {

constexpr Index rows_per_task = 64 * Panel::default_capacity;

bool predict_rows(const LinearPredictor& predictor, const Rows& x, double* mean, double* spread) {
  const Index capacity = std::min(Panel::default_capacity, x.size());
  Panel block(x.columns(), capacity);
  Panel projected(spread != nullptr ? predictor.factor.rows() : 0, capacity);
  bool finite = true;
  for (Index begin = 0; begin < x.size(); begin += capacity) {
    checkpoint();
    const Index count = std::min(capacity, x.size() - begin);
    block.load(x, begin, count, predictor.centre.data());
    const std::span<double> means(mean + begin, count);
    std::ranges::fill(means, 0.0);
    for (Index j = 0; j < x.columns(); ++j) {
      add_multiple(predictor.coefficients[j], block.column(j), means.data(), count);
    }
    for (double& value : means) finite &= std::isfinite(value += predictor.level);
    if (spread == nullptr) continue;

    const std::span<double> spreads(spread + begin, count);
    std::ranges::fill(spreads, predictor.base_variance);
    block.multiply(predictor.factor, projected);
    projected.square();
    for (Index i = 0; i < projected.columns(); ++i) {
      add_multiple(1, projected.column(i), spreads.data(), count);
    }
    for (double& value : spreads) finite &= std::isfinite(value = std::sqrt(value));
  }
  return finite;
}

}  // namespace

void predict(const LinearPredictor& predictor, const Rows& x, double* mean, double* spread,
             const Execution& execution) {
  const Index features = std::ssize(predictor.coefficients);
  if (std::ssize(predictor.centre) != features ||
      (spread != nullptr && predictor.factor.columns() != features)) {
    throw InputError("the predictor's centre, coefficients and factor must have one length");
  }
  if (x.columns() != features) {
    throw InputError("X must have " + std::to_string(features) + " columns; got " +
                     std::to_string(x.columns()));
  }
  parallel_for(execution, ceil_divide(x.size(), rows_per_task), [&](Index task, int) {
    const Index begin = task * rows_per_task;
    const Rows rows = x.slice(begin, std::min(begin + rows_per_task, x.size()));
    if (predict_rows(predictor, rows, mean + begin, spread ? spread + begin : nullptr)) return;
    x.require_finite("X");
    throw NumericalError("a prediction is too large for a double");
  });
}

}  // namespace pacbayes
