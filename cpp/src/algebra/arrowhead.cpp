#include "pacbayes/algebra/arrowhead.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "algebra/strip.hpp"
#include "pacbayes/algebra/products.hpp"
#include "pacbayes/base/double_double.hpp"

namespace pacbayes {

void subtract_levels(const Border& border, Index width, std::span<const Index> levels,
                     const std::vector<double>& mixes, Index rows, Matrix& corner,
                     const Execution& execution) {
  const Index size = corner.rows();
  const auto mixed = [&](Index level, Index row, Index entry) {
    double sum = 0;
    for (Index a = 0; a < width; ++a) {
      sum += mixes[(level * rows + row) * width + a] * border.values[entry * width + a];
    }
    return sum;
  };
  // A scattered multiplication costs as much as some thirty dense ones.
  std::vector<Index> sparse, dense;
  Index scattered = 0;
  for (const Index level : levels) {
    const Index entries = border.starts[level + 1] - border.starts[level];
    (5 * entries > size ? dense : sparse).push_back(level);
    scattered += 5 * entries > size ? 0 : entries * entries;
  }
  // Each thread owns some of the corner's rows, and takes the levels in order.
  const Execution team = worth_threads(execution, 16 * scattered);
  const Index owners = team.workers(size);
  parallel_for(team, owners, [&](Index owner, int) {
    std::vector<char> owns(size);
    for (Index i = owner; i < size; i += owners) owns[i] = 1;
    std::vector<double> values(size);
    for (const Index level : sparse) {
      checkpoint();
      const Index first = border.starts[level], entries = border.starts[level + 1] - first;
      const std::int32_t* columns = border.columns.data() + first;
      for (Index row = 0; row < rows; ++row) {
        for (Index i = 0; i < entries; ++i) {
          const double value = values[i] = mixed(level, row, first + i);
          if (owns[columns[i]] == 0) continue;
          double* out = corner.row(columns[i]);
          for (Index j = 0; j <= i; ++j) out[columns[j]] -= value * values[j];
        }
      }
    }
  });
  constexpr Index levels_at_once = 256;
  for (Index first = 0; first < std::ssize(dense); first += levels_at_once) {
    Matrix factor(size, std::min(levels_at_once, std::ssize(dense) - first) * rows);
    for (Index k = 0; k < factor.columns(); ++k) {
      const Index level = dense[first + k / rows];
      for (Index entry = border.starts[level]; entry < border.starts[level + 1]; ++entry) {
        factor(border.columns[entry], k) = mixed(level, k % rows, entry);
      }
    }
    subtract_square(factor, corner, execution);
  }
}

namespace {

void subtract_all(const Border& border, Index width, const std::vector<double>& mixes, Index rows,
                  Matrix& corner, const Execution& execution, const LevelSubtraction& subtract) {
  if (subtract) return subtract(mixes, corner);
  std::vector<Index> levels(border.levels());
  std::iota(levels.begin(), levels.end(), 0);
  subtract_levels(border, width, levels, mixes, rows, corner, execution);
}

// Calls visit(entry of the levels' part, entry of the corner's, value) on a level's rows of B.
template <class Visit>
void for_border_entries(const Border& border, Index width, Index level, const Visit& visit) {
  for (Index entry = border.starts[level]; entry < border.starts[level + 1]; ++entry) {
    for (Index a = 0; a < width; ++a)
      visit(a, border.columns[entry], border.values[entry * width + a]);
  }
}

// out = block * x, or block' * x.
void apply_block(const double* block, Index width, bool transpose, const double* x, double* out) {
  for (Index a = 0; a < width; ++a) {
    out[a] = 0;
    for (Index b = 0; b < width; ++b)
      out[a] += block[transpose ? b * width + a : a * width + b] * x[b];
  }
}

// D^-1 = W'W for each level.
std::vector<double> squared_whiteners(const std::vector<double>& whiteners, Index width) {
  std::vector<double> blocks(whiteners.size());
  for (Index at = 0; at < std::ssize(blocks); at += width * width) {
    for (Index k = 0; k < width * width; ++k) {
      for (Index b = 0; b < width; ++b) {
        blocks[at + k % width * width + b] += whiteners[at + k] * whiteners[at + k - k % width + b];
      }
    }
  }
  return blocks;
}

// Replaces a positive definite block by the inverse of its Cholesky factor. Returns its log
// determinant, which is otherwise not finite.
double whiten_block(double* block, Index width) {
  if (width == 1) return -2 * std::log(*block = 1 / std::sqrt(*block));
  Matrix matrix(width, width);
  std::copy_n(block, width * width, matrix.data());
  const auto factor = DenseCholesky::factorise(std::move(matrix));
  if (!factor) return infinity;
  std::copy_n(factor->inverse_factor().data(), width * width, block);
  return factor->log_determinant();
}

}  // namespace

std::vector<double> ArrowheadInverse::times(std::vector<double> vector) const {
  std::vector<double> out(size());
  double* rest = vector.data() + eliminated();
  for (Index level = 0; level < border.levels(); ++level) {
    double* own = &out[level * width];
    apply_block(&diagonal[level * width * width], width, false, &vector[level * width], own);
    for_border_entries(border, width, level,
                       [&](Index a, Index j, double b) { rest[j] -= b * own[a]; });
  }
  double* solved = out.data() + eliminated();
  for (Index i = 0; i < corner.rows(); ++i) solved[i] = dot(corner.row(i), rest, corner.rows());
  for (Index level = 0; level < border.levels(); ++level) {
    double* own = &vector[level * width];
    for_border_entries(border, width, level,
                       [&](Index a, Index j, double b) { own[a] -= b * solved[j]; });
    apply_block(&diagonal[level * width * width], width, false, own, &out[level * width]);
  }
  return out;
}

InverseForm::InverseForm(const ArrowheadInverse& inverse)
    : inverse_(&inverse), values_(inverse.corner.rows()), listed_(inverse.corner.rows()) {}

void InverseForm::add(Index i, double value) {
  const Index column = i - inverse_->eliminated();
  if (column < 0) {
    in_levels_.emplace_back(i, value);
    return;
  }
  if (std::exchange(listed_[column], 1) == 0) in_corner_.push_back(column);
  values_[column] += value;
}

double InverseForm::take() {
  const Index width = inverse_->width;
  double sum = 0;
  std::ranges::sort(in_levels_);
  for (Index k = 0, level_begins = 0; k < std::ssize(in_levels_); ++k) {
    const Index i = in_levels_[k].first, level = i / width;
    const double value = in_levels_[k].second;
    const double* row = &inverse_->diagonal[i * width];
    if (in_levels_[level_begins].first / width != level) level_begins = k;
    for (Index earlier = level_begins; earlier <= k; ++earlier) {
      const auto [j, other] = in_levels_[earlier];
      sum += (earlier == k ? 1 : 2) * value * row[j % width] * other;
    }
    for_border_entries(inverse_->border, width, level, [&](Index a, Index j, double b) {
      add(inverse_->eliminated() + j, -value * row[a] * b);
    });
  }
  const Index size = inverse_->corner.rows(), entries = std::ssize(in_corner_);
  for (Index k = 0; k < entries; ++k) {
    const Index i = in_corner_[k];
    const double* row = inverse_->corner.row(i);
    double before = 0;
    if (8 * entries > size) {
      before = dot(row, values_.data(), i);
    } else {
      for (Index j = 0; j < k; ++j) before += row[in_corner_[j]] * values_[in_corner_[j]];
    }
    sum += values_[i] * (2 * before + row[i] * values_[i]);
  }
  for (const Index i : in_corner_) values_[i] = listed_[i] = 0;
  in_corner_.clear();
  in_levels_.clear();
  return std::max(sum, 0.0);
}

std::optional<ArrowheadCholesky> ArrowheadCholesky::factorise(Arrowhead matrix, double least_pivot,
                                                              const Execution& execution,
                                                              const LevelSubtraction& subtract) {
  ArrowheadCholesky result;
  const Index width = result.width_ = matrix.width, size = matrix.corner.rows();
  for (Index level = 0; level < matrix.border.levels(); ++level) {
    result.log_determinant_ += whiten_block(&matrix.diagonal[level * width * width], width);
  }
  if (!std::isfinite(result.log_determinant_)) return std::nullopt;
  std::vector<double> least(size);
  for (Index i = 0; i < size; ++i) least[i] = std::sqrt(least_pivot * matrix.corner(i, i));
  subtract_all(matrix.border, width, matrix.diagonal, width, matrix.corner, execution, subtract);
  auto factor = DenseCholesky::factorise(std::move(matrix.corner), 0, nullptr, execution);
  if (!factor) return std::nullopt;
  for (Index i = 0; i < size; ++i) {
    if (!(factor->lower()(i, i) > least[i])) return std::nullopt;
  }
  result.log_determinant_ += factor->log_determinant();
  result.root_ = std::move(*factor).inverse_root(execution);
  result.whiteners_ = std::move(matrix.diagonal);
  result.border_ = std::move(matrix.border);
  return result;
}

std::vector<double> ArrowheadCholesky::whiten(std::vector<double> vector) const {
  const Index eliminated = border_.levels() * width_, size = root_.rows();
  std::vector<double> out(vector.size()), solved(width_);
  double* rest = vector.data() + eliminated;
  for (Index level = 0; level < border_.levels(); ++level) {
    const double* own = &vector[level * width_];
    if (std::all_of(own, own + width_, [](double value) { return value == 0; })) continue;
    const double* whitener = &whiteners_[level * width_ * width_];
    apply_block(whitener, width_, false, own, &out[level * width_]);
    apply_block(whitener, width_, true, &out[level * width_], solved.data());
    for_border_entries(border_, width_, level,
                       [&](Index a, Index j, double b) { rest[j] -= b * solved[a]; });
  }
  for (Index i = 0; i < size; ++i) {
    if (rest[i] != 0) add_multiple(rest[i], root_.row(i) + i, &out[eliminated + i], size - i);
  }
  return out;
}

std::vector<double> ArrowheadCholesky::solve(std::vector<double> right_side) const {
  const Index eliminated = border_.levels() * width_, size = root_.rows();
  const std::vector<double> white = whiten(right_side);
  double* solved = right_side.data() + eliminated;
  for (Index i = 0; i < size; ++i)
    solved[i] = dot(root_.row(i) + i, &white[eliminated + i], size - i);
  std::vector<double> half(width_);
  for (Index level = 0; level < border_.levels(); ++level) {
    double* own = &right_side[level * width_];
    const double* whitener = &whiteners_[level * width_ * width_];
    for_border_entries(border_, width_, level,
                       [&](Index a, Index j, double b) { own[a] -= b * solved[j]; });
    apply_block(whitener, width_, false, own, half.data());
    apply_block(whitener, width_, true, half.data(), own);
  }
  return right_side;
}

// A level's block of the inverse is D^-1 + E K E', with E = D^-1 B and K the inverse's corner. So
// v' (the sum of the blocks) v needs only K and the sum of (E'v)(E'v)'; v = e_a + e_b gives the
// rest.
Matrix ArrowheadCholesky::sum_over_levels(const Execution& execution,
                                          const LevelSubtraction& subtract) const {
  const Index levels = border_.levels(), size = root_.rows();
  const std::vector<double> inverses = squared_whiteners(whiteners_, width_);
  const Matrix corner = square_of_root(root_, execution);
  const auto form = [&](Index a, Index b) {
    std::vector<double> mixes(levels * width_);
    DoubleDouble sum;
    for (Index level = 0; level < levels; ++level) {
      const double* block = &inverses[level * width_ * width_];
      double* mix = &mixes[level * width_];
      for (Index k = 0; k < width_; ++k) mix[k] = block[a * width_ + k] + block[b * width_ + k];
      sum += mix[a] + mix[b];
    }
    Matrix outer(size, size);
    subtract_all(border_, width_, mixes, 1, outer, execution, subtract);
    for (Index i = 0; i < size; ++i) {
      sum -= 2 * dot(outer.row(i), corner.row(i), i) + outer(i, i) * corner(i, i);
    }
    return sum.hi;
  };
  Matrix sums(width_, width_);
  for (Index a = 0; a < width_; ++a) {
    sums(a, a) = form(a, a) / 4;
    for (Index b = 0; b < a; ++b)
      sums(a, b) = sums(b, a) = (form(a, b) - sums(a, a) - sums(b, b)) / 2;
  }
  return sums;
}

ArrowheadInverse ArrowheadCholesky::inverse(const Execution& execution) && {
  return {{width_, squared_whiteners(whiteners_, width_), std::move(border_),
           square_of_root(std::move(root_), execution)}};
}

}  // namespace pacbayes
