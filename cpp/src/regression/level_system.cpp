#include "regression/level_system.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacbayes/rows/compact_panel.hpp"

namespace pacbayes {
namespace {

// A pivot below this share of its diagonal entry is mostly the rounding of the elimination.
constexpr double least_level_pivot = 1e-13;

}  // namespace

LevelSystem::LevelSystem(const Statistics& statistics, bool centred, std::vector<double> scales,
                         const Execution& execution)
    : range_(statistics.levels().range),
      centred_(centred),
      scales_(std::move(scales)),
      shifts_(features()),
      offsets_(features()) {
  const Index others = features() - range_.count;
  std::vector<Index> shifted;
  for (Index j = 0; centred && j < features(); ++j) {
    if (!range_.contains(j) && std::abs(statistics.mean(j).hi) > statistics.standard_deviation(j)) {
      shifts_[j] = statistics.mean(j).hi;
      shifted.push_back(j);
    }
    offsets_[j] = statistics.mean(j).hi - shifts_[j];
  }
  Matrix& corner = sums_.corner = Matrix(others + (centred ? 1 : 0), others + (centred ? 1 : 0));
  std::vector<DoubleDouble> means(others);
  for (Index a = 0; a < others; ++a) {
    const Index j = range_.column_at(a);
    means[a] = statistics.mean(j) - shifts_[j];
    const DoubleDouble sum = means[a] * statistics.weight();
    for (Index b = 0; b <= a; ++b) {
      corner(a, b) = (statistics.cross(j, range_.column_at(b), true) + sum * means[b]).hi;
    }
    if (centred) corner(others, a) = sum.hi;
  }
  if (centred) corner(others, others) = statistics.weight().hi;

  const LevelSums& levels = statistics.levels();
  Border& border = sums_.border;
  sums_.diagonal = levels.weights.hi;
  border.columns.reserve(levels.columns.size() + range_.count);
  border.values.reserve(border.columns.capacity());
  for (Index level = 0; level < range_.count; ++level) {
    const DoubleDouble weight = levels.weights[level];
    const auto append = [&](Index j, DoubleDouble sum) {
      border.columns.push_back(static_cast<std::int32_t>(range_.place_of(j)));
      border.values.push_back(shifts_[j] == 0 ? sum.hi : (sum - weight * shifts_[j]).hi);
    };
    // A shifted column has an entry even where its own sum is zero.
    auto next = shifted.begin();
    for (Index k = levels.starts[level]; k < levels.starts[level + 1]; ++k) {
      const Index j = levels.columns[k];
      if (j >= features()) break;
      for (; next != shifted.end() && *next <= j; ++next) {
        if (*next < j) append(*next, {});
      }
      append(j, levels.sums[k]);
    }
    for (; next != shifted.end() && weight.hi > 0; ++next) append(*next, {});
    if (centred && weight.hi > 0) {
      border.columns.push_back(static_cast<std::int32_t>(others));
      border.values.push_back(weight.hi);
    }
    border.end_level();
  }
  pools_ = LevelPools(sums_, std::span(scales_).subspan(range_.first, range_.count), execution);
}

LevelSubtraction LevelSystem::subtraction(const std::vector<double>& gains,
                                          const Execution& execution) const {
  return [this, &gains, execution](std::vector<double> mixes, Matrix& corner) {
    for (Index level = 0; level < range_.count; ++level) mixes[level] *= gains[level];
    const Matrix taken = pools_.subtracted(sums_, mixes, execution);
    const double* corner_gains = gains.data() + range_.count;
    for (Index a = 0; a < corner.rows(); ++a) {
      for (Index b = 0; b <= a; ++b)
        corner(a, b) += corner_gains[a] * taken(a, b) * corner_gains[b];
    }
  };
}

LevelFactor::LevelFactor(const LevelSystem& system, std::vector<double> gains, double prior,
                         ArrowheadCholesky cholesky, const Execution& execution)
    : system_(&system),
      gains_(std::move(gains)),
      prior_(prior),
      cholesky_(std::move(cholesky)),
      execution_(execution) {}

std::optional<LevelFactor> LevelFactor::at(const LevelSystem& system, double ratio,
                                           const Execution& execution) {
  checkpoint();
  const Index levels = system.range_.count, features = system.features();
  const double prior = ratio == infinity ? 0 : 1;
  // The factor gets no border, which would be a large copy: it is read from the system instead.
  Arrowhead matrix{
      1, system.sums_.diagonal, {std::vector<Index>(levels + 1), {}, {}}, system.sums_.corner};
  std::vector<double> gains(matrix.size());
  for (Index j = 0; j < features; ++j)
    gains[system.slot(j)] = system.scales_[j] * (prior > 0 ? ratio : 1);
  const double* corner_gains = gains.data() + levels;
  // The intercept's own entry becomes 1, which leaves ln det P alone as the log determinant.
  const Index last = matrix.corner.rows() - 1;
  if (system.centred_) gains.back() = 1 / std::sqrt(matrix.corner(last, last));
  for (Index level = 0; level < levels; ++level) {
    matrix.diagonal[level] = prior + gains[level] * matrix.diagonal[level] * gains[level];
  }
  for (Index a = 0; a <= last; ++a) {
    for (Index b = 0; b <= a; ++b) matrix.corner(a, b) *= corner_gains[a] * corner_gains[b];
    if (levels + a < features) matrix.corner(a, a) += prior;
  }
  auto cholesky = ArrowheadCholesky::factorise(std::move(matrix), least_level_pivot, execution,
                                               system.subtraction(gains, execution));
  if (!cholesky) return std::nullopt;
  return LevelFactor(system, std::move(gains), prior, std::move(*cholesky), execution);
}

double LevelFactor::pivot(Index level) const {
  return prior_ + gains_[level] * system_->sums_.diagonal[level] * gains_[level];
}

double LevelFactor::pull(Index level, const double* corner) const {
  const Border& border = system_->sums_.border;
  double sum = 0;
  for (Index k = border.starts[level]; k < border.starts[level + 1]; ++k) {
    sum += border.values[k] * corner[border.columns[k]];
  }
  return sum;
}

std::vector<double> LevelFactor::solve(std::span<const double> vector) const {
  std::vector<double> unknowns(gains_.size()), solved(vector.size());
  for (Index j = 0; j < std::ssize(vector); ++j) {
    unknowns[system_->slot(j)] = vector[j] * gains_[system_->slot(j)];
  }
  const Index levels = system_->range_.count, size = std::ssize(gains_) - levels;
  const Border& border = system_->sums_.border;
  std::vector<double> corner(size);
  for (Index level = 0; level < levels; ++level) {
    const double alone = gains_[level] * unknowns[level] / pivot(level);
    for (Index k = border.starts[level]; k < border.starts[level + 1]; ++k) {
      corner[border.columns[k]] += border.values[k] * alone;
    }
  }
  for (Index a = 0; a < size; ++a) unknowns[levels + a] -= gains_[levels + a] * corner[a];
  unknowns = cholesky_.solve(std::move(unknowns));
  for (Index a = 0; a < size; ++a) corner[a] = gains_[levels + a] * unknowns[levels + a];
  for (Index level = 0; level < levels; ++level) {
    unknowns[level] -= gains_[level] * pull(level, corner.data()) / pivot(level);
  }
  for (Index j = 0; j < std::ssize(vector); ++j) {
    solved[j] = unknowns[system_->slot(j)] * gains_[system_->slot(j)];
  }
  return solved;
}

double LevelFactor::log_determinant() const { return cholesky_.log_determinant(); }

double LevelFactor::corner_variance(Index slot) const {
  const Matrix& root = cholesky_.corner_root();
  const Index a = slot - system_->range_.count;
  return dot(root.row(a) + a, root.row(a) + a, root.rows() - a);
}

double LevelFactor::kept() const {
  if (prior_ == 0) return static_cast<double>(system_->features());
  const Index levels = system_->range_.count;
  const Matrix left =
      cholesky_.sum_over_levels(execution_, system_->subtraction(gains_, execution_));
  double sum = static_cast<double>(levels) - left(0, 0);
  for (Index slot = levels; slot < system_->features(); ++slot) sum += 1 - corner_variance(slot);
  return sum;
}

double LevelFactor::weighted_trace(std::span<const double> weights) const {
  double sum = 0;
  for (Index j = 0; j < system_->features(); ++j) {
    const Index slot = system_->slot(j);
    if (slot < system_->range_.count) continue;
    sum += weights[j] * gains_[slot] * corner_variance(slot) * gains_[slot];
  }
  return sum;
}

ArrowheadInverse LevelFactor::inverse() const {
  ArrowheadInverse inverted = ArrowheadCholesky(cholesky_).inverse(execution_);
  Border& border = inverted.border = system_->sums_.border;
  const double* corner_gains = gains_.data() + border.levels();
  for (Index level = 0; level < border.levels(); ++level) {
    for (Index k = border.starts[level]; k < border.starts[level + 1]; ++k) {
      border.values[k] *= gains_[level] * corner_gains[border.columns[k]];
    }
  }
  return inverted;
}

std::vector<double> LevelFactor::diagonal() const {
  const ArrowheadInverse inverted = inverse();
  InverseForm form(inverted);
  std::vector<double> entries(system_->features());
  for (Index j = 0; j < system_->features(); ++j) {
    checkpoint();
    form.add(system_->slot(j), gains_[system_->slot(j)]);
    entries[j] = form.take();
  }
  return entries;
}

void LevelFactor::leverages(const Rows& x, double* out) const {
  constexpr Index rows_per_task = 16 * Panel::default_capacity;
  const ArrowheadInverse inverted = inverse();
  // A panel shifts only its dense columns.
  std::vector<double> pending = system_->shifts_;
  for (const Index j : x.dense_columns()) pending[j] = 0;
  std::vector<Index> unshifted;
  for (Index j = 0; j < x.columns(); ++j) {
    if (pending[j] != 0) unshifted.push_back(j);
  }
  parallel_for(execution_, ceil_divide(x.size(), rows_per_task), [&](Index task, int) {
    CompactPanel panel(x);
    InverseForm form(inverted);
    const auto add = [&](Index j, double value) {
      if (value != 0) form.add(system_->slot(j), value * gains_[system_->slot(j)]);
    };
    const Index end = std::min(x.size(), (task + 1) * rows_per_task);
    for (Index begin = task * rows_per_task; begin < end; begin += panel.capacity()) {
      checkpoint();
      panel.load(begin, std::min(panel.capacity(), end - begin), system_->shifts_.data());
      for (Index i = 0; i < panel.size(); ++i) {
        for (Index a = 0; a < std::ssize(panel.dense_columns()); ++a) {
          add(panel.dense_columns()[a], panel.dense().column(a)[i]);
        }
        if (x.is_compact()) panel.for_each_entry(i, add);
        for (const Index j : unshifted) add(j, -pending[j]);
        if (system_->centred_) form.add(system_->features(), gains_.back());
        out[begin + i] = form.take();
      }
    }
  });
}

// The corner's unknowns are drawn first, and then each level given them.
std::vector<double> LevelFactor::draw(std::span<const double> normals) const {
  const Index levels = system_->range_.count, features = system_->features();
  const Matrix& root = cholesky_.corner_root();
  std::vector<double> drawn(gains_.size()), result(features + 1);
  for (Index a = 0; a < root.rows(); ++a) {
    drawn[levels + a] =
        gains_[levels + a] * dot(root.row(a) + a, &normals[levels + a], root.rows() - a);
  }
  for (Index level = 0; level < levels; ++level) {
    const double gain = gains_[level],
                 shift = gain * pull(level, drawn.data() + levels) / pivot(level);
    drawn[level] = gain * (normals[level] / std::sqrt(pivot(level)) - shift);
  }
  for (Index j = 0; j < features; ++j) result[j] = drawn[system_->slot(j)];
  if (system_->centred_) {
    result[features] = drawn.back() + dot(result.data(), system_->offsets_.data(), features);
  }
  return result;
}

ExtendedVector level_residual(const Statistics& statistics, bool centred, Index response,
                              const ExtendedVector& w) {
  const LevelSums& levels = statistics.levels();
  const LevelRange range = levels.range;
  const Index features = statistics.features();
  DoubleDouble fitted_mean, level_total;
  for (Index j = 0; centred && j < features; ++j) fitted_mean += w[j] * statistics.mean(j);
  ExtendedVector result(features);
  for (Index j = 0; j < features; ++j) result.set(j, statistics.cross(j, response, centred));
  for (Index level = 0; level < range.count; ++level) {
    checkpoint();
    const Index own = range.first + level;
    DoubleDouble sum = levels.weights[level] * (w[own] - fitted_mean);
    for (Index k = levels.starts[level]; k < levels.starts[level + 1]; ++k) {
      const Index j = levels.columns[k];
      if (j >= features) break;
      sum += levels.sums[k] * w[j];
      result.set(j, result[j] - levels.sums[k] * w[own]);
    }
    result.set(own, result[own] - sum);
    if (centred) level_total += levels.weights[level] * w[own];
  }
  for (Index a = 0; a < features - range.count; ++a) {
    checkpoint();
    const Index j = range.column_at(a);
    DoubleDouble sum = -level_total * statistics.mean(j);
    for (Index b = 0; b < features - range.count; ++b) {
      sum += statistics.cross(j, range.column_at(b), centred) * w[range.column_at(b)];
    }
    result.set(j, result[j] - sum);
  }
  return result;
}

}  // namespace pacbayes
