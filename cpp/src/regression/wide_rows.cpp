#include "regression/wide_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pacbayes/base/errors.hpp"
#include "regression/quick_spectrum.hpp"

namespace pacbayes {
namespace {

// The rows of positive weight, with the heaviest last.
std::vector<Index> counted_rows(Index size, const Rows* weights) {
  std::vector<Index> rows(size);
  std::iota(rows.begin(), rows.end(), 0);
  if (weights == nullptr) return rows;
  const auto weight = [&](Index row) { return weights->at(row, 0); };
  std::erase_if(rows, [&](Index row) { return weight(row) == 0; });
  if (!rows.empty()) std::swap(*std::ranges::max_element(rows, {}, weight), rows.back());
  return rows;
}

// The length of x, or NaN where products of such lengths could leave the range of doubles.
double moderate_length(const double* x, Index size) {
  const double length = std::sqrt(dot(x, x, size));
  const bool moderate = length > 1e-50 && length < 1e50;
  return moderate || std::all_of(x, x + size, [](double value) { return value == 0; }) ? length
                                                                                       : NAN;
}

}  // namespace

WideRows::WideRows(const Rows& x, const Rows& y, const Rows* weights, bool centred,
                   bool standardise, const Execution& execution)
    : features_(x.columns()),
      values_(x.columns() + y.columns(), x.size()),
      means_(values_.columns()),
      lengths_(values_.columns()),
      scales_(features_, 1.0) {
  const std::vector<Index> rows = counted_rows(x.size(), weights);
  const Index count = std::ssize(rows);
  if (count == 0) return;
  size_ = count - (centred ? 1 : 0);
  values_.load(weights ? x.beside(y).select(rows) : x.beside(y), 0, count);
  std::vector<double> counts, roots;
  for (const Index row : rows) {
    counts.push_back(weights ? weights->at(row, 0) : 1);
    roots.push_back(std::sqrt(counts.back()));
    weight_ += counts.back();
  }
  // Reflecting the roots of the weights onto the last row leaves the contrasts in the others.
  const double pull = 1 / (1 + roots.back() / std::sqrt(weight_.hi));
  constexpr Index task_columns = 512;
  parallel_for(execution, ceil_divide(values_.columns(), task_columns), [&](Index task, int) {
    for (Index j = task * task_columns; j < std::min(values_.columns(), (task + 1) * task_columns);
         ++j) {
      double* column = values_.column(j);
      double offset = 0;
      if (centred) {
        const double last = column[size_];
        for (Index i = 0; i < count; ++i) column[i] -= last;
        offset = dot(column, counts.data(), count) / weight_.hi;
        means_.set(j, exact_sum(last, offset));
      }
      for (Index i = 0; i < size_; ++i) column[i] = (column[i] - pull * offset) * roots[i];
      lengths_[j] = moderate_length(column, size_);
      if (!standardise || j >= features_) continue;
      const double scale = scales_[j] = lengths_[j] > 0 ? std::sqrt(weight_.hi) / lengths_[j] : 0;
      for (Index i = 0; i < size_; ++i) column[i] *= scale;
    }
  });
}

// The lower triangle of X X', from the usual pass over the transpose.
std::vector<double> WideRows::row_products(const Execution& execution) const {
  ColumnGroup group = Rows::row_major(values_.column(0), features_, values_.stride()).groups()[0];
  group.columns = size_;
  const Rows transpose(features_, {group});
  Statistics sums;
  sums.update(transpose, transpose.column(0), nullptr, Precision::fast, execution);
  std::vector<double> triangle;
  triangle.reserve(triangle_size(size_));
  for (Index i = 0; i < size_; ++i) {
    for (Index j = 0; j <= i; ++j) triangle.push_back(sums.cross(i, j, false).hi);
  }
  return triangle;
}

std::optional<Spectrum> WideRows::decompose(const Execution& execution) {
  const auto is_nan = [](double length) { return std::isnan(length); };
  const auto varying = std::count_if(lengths_.begin(), lengths_.begin() + features_,
                                     [](double length) { return length > 0; });
  if (size_ == 0 || size_ > varying || std::ranges::any_of(lengths_, is_nan)) return std::nullopt;
  Spectrum spectrum;
  spectrum.projections = Matrix(targets(), size_);
  for (Index t = 0; t < targets(); ++t) {
    std::copy_n(values_.column(features_ + t), size_, spectrum.projections.row(t));
  }
  reduced_ = std::make_unique<const Band>(row_products(execution), size_, execution);
  const auto values = reduced_->eigenvalues(spectrum.projections);
  if (!values || !(values->front() > least_quick_ratio * values->back())) return std::nullopt;

  spectrum.scales = scales_;
  for (const double value : *values) spectrum.singular_values.push_back(std::sqrt(value));
  spectrum.residuals.resize(targets());  // Independent rows are fitted exactly.
  const double error = std::sqrt(values->back() / static_cast<double>(size_));
  spectrum.direction_errors.assign(size_, 0x1p-26 * error);
  // The spread along the null vectors will come from exact sums.
  spectrum.direction_errors.resize(varying, 0x1p-52 * error);
  spectrum.axes = Lazy<Axes>([]() -> Axes {
    throw InputError("a fit to wide rows has no spread: fit to their statistics for that");
  });
  return spectrum;
}

// The mean is X' a, where (X X' + ridge I) a = y. A round gains ten digits or more.
ExtendedVector posterior_mean(const WideRows& rows, const Spectrum& spectrum, Index target,
                              double ratio) {
  const Index size = rows.size_, features = rows.features();
  ExtendedVector w(features);
  if (ratio == 0) return w;
  // A ridge past this one, which may overflow, only scales the mean.
  const double solved_ratio = std::max(ratio, 1e-15 / spectrum.singular_values.back());
  const double ridge = 1 / solved_ratio / solved_ratio;
  const double* y = rows.values_.column(features + target);
  std::vector<double> residual(y, y + size);
  for (int round = 0; round < 2; ++round) {
    checkpoint();
    std::vector<double> step = residual, fitted(size);
    rows.reduced_->solve(ridge, step.data());
    for (Index j = 0; j < features; ++j) {
      const double change = dot(rows.values_.column(j), step.data(), size);
      w.hi[j] += change;
      if (round == 0) add_multiple(change, rows.values_.column(j), fitted.data(), size);
    }
    for (Index i = 0; i < size; ++i) residual[i] -= fitted[i] + ridge * step[i];
  }
  const double shrink = ratio < solved_ratio ? ratio / solved_ratio : 1;
  for (Index j = 0; j < features; ++j) w.hi[j] = w.hi[j] * spectrum.scales[j] * shrink * shrink;
  return w;
}

}  // namespace pacbayes
