#include "pacbayes/additive/covariance.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/base/errors.hpp"
#include "pacbayes/rows/compact_panel.hpp"

namespace pacbayes {
namespace {

bool is_whole(const ArrowheadInverse& inverse, Index size) {
  const Border& border = inverse.border;
  const Index width = inverse.width, rest = inverse.corner.rows();
  const auto finite = [](std::span<const double> values) {
    return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  };
  return width >= 1 && width <= std::max<Index>(size, 1 << 16) && !border.starts.empty() &&
         border.starts.front() == 0 && std::ranges::is_sorted(border.starts) &&
         border.starts.back() == std::ssize(border.columns) && inverse.size() == size &&
         std::ssize(border.values) == width * std::ssize(border.columns) &&
         std::ssize(inverse.diagonal) == width * inverse.eliminated() &&
         inverse.corner.columns() == rest &&
         std::ranges::all_of(border.columns, [&](Index j) { return j >= 0 && j < rest; }) &&
         finite(border.values) && finite(inverse.diagonal) &&
         finite(std::span(inverse.corner.data(), rest * rest));
}

}  // namespace

BlockCovariance::BlockCovariance(Index features, std::vector<Index> columns,
                                 std::vector<double> shifts, ArrowheadInverse inverse, double scale)
    : columns_(std::move(columns)),
      shifts_(std::move(shifts)),
      inverse_(std::move(inverse)),
      scale_(scale) {
  const auto is_column = [&](Index j) { return j >= 0 && j <= features; };
  if (features < 0 || shifts_.size() != columns_.size() ||
      !is_whole(inverse_, std::ssize(columns_)) || !std::ranges::all_of(columns_, is_column) ||
      !(scale >= 0 && scale < infinity)) {
    throw InputError(
        "the parts of the posterior covariance are not finite, or do not fit together");
  }
  places_.assign(features + 1, -1);
  for (Index i = 0; i < std::ssize(columns_); ++i) places_[columns_[i]] = i;
}

void BlockCovariance::variances(const Rows& x, double multiple, std::span<const double> centre,
                                double* out, const Execution& execution) const {
  if (x.columns() != features() || (!centre.empty() && std::ssize(centre) != features())) {
    throw InputError("the rows and their centre must have " + std::to_string(features()) +
                     " columns");
  }
  // A shifted column is far from zero, so its centre is taken from each row. The rest of the centre
  // would make the rows dense: it enters by expanding the square.
  std::vector<std::pair<Index, double>> common;
  std::vector<double> rest(columns_.size());
  for (Index i = 0; i < std::ssize(columns_); ++i) {
    const bool ones = columns_[i] == features();
    const double middle = ones ? -multiple : centre.empty() ? 0 : centre[columns_[i]];
    const double offset = middle + multiple * shifts_[i];
    if (!ones && shifts_[i] == 0) {
      rest[i] = middle;
    } else if (offset != 0) {
      common.emplace_back(i, -offset);
    }
  }
  const std::vector<double> pull = centre.empty() ? rest : inverse_.times(rest);
  const double of_rest = dot(rest.data(), pull.data(), std::ssize(rest));

  constexpr Index task_rows = 2 * Panel::default_capacity;
  parallel_for(execution, ceil_divide(x.size(), task_rows), [&](Index task, int) {
    CompactPanel panel(x, std::min(task_rows, ceil_divide(x.size(), 8) * 8));
    InverseForm form(inverse_);
    const Index first = task * task_rows;
    panel.load(first, std::min(task_rows, x.size() - first));
    for (Index row = 0; row < panel.size(); ++row) {
      checkpoint();
      double along = 0;
      const auto add = [&](Index i, double value) {
        if (i < 0 || value == 0) return;
        form.add(i, value);
        along += value * pull[i];
      };
      for (Index k = 0; k < std::ssize(panel.dense_columns()); ++k) {
        add(places_[panel.dense_columns()[k]], panel.dense().column(k)[row]);
      }
      panel.for_each_entry(row, [&](Index column, double value) { add(places_[column], value); });
      for (const auto& [i, value] : common) add(i, value);
      const double variance = scale_ * (form.take() - 2 * along + of_rest);
      if (!std::isfinite(variance)) {
        x.require_finite("X");
        throw LocatedOverflow("its values are too large for its variance", "X", first + row, {});
      }
      out[first + row] = std::max(variance, 0.0);
    }
  });
}

}  // namespace pacbayes
