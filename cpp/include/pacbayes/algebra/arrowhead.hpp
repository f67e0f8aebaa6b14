// Symmetric matrices whose leading part is block diagonal, as the cross-products of a category's
// levels are. Eliminating that part leaves a dense problem the size of the rest.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "pacbayes/algebra/dense_cholesky.hpp"

namespace pacbayes {

// A sparse matrix in which each level has `width` rows, with their entries in the same columns.
struct Border {
  std::vector<Index> starts{0};       // level l has the entries [starts[l], starts[l + 1])
  std::vector<std::int32_t> columns;  // increasing within a level
  std::vector<double> values;         // `width` for each entry

  Index levels() const { return std::ssize(starts) - 1; }
  void end_level() { starts.push_back(std::ssize(columns)); }
};

// Takes the outer products of the rows of mix_l B_l, for each listed level l, from the lower
// triangle of `corner`. `mixes` holds a matrix of `rows` x width for every level.
void subtract_levels(const Border& border, Index width, std::span<const Index> levels,
                     const std::vector<double>& mixes, Index rows, Matrix& corner,
                     const Execution& execution);

// Stands in for subtract_levels over all levels, for a caller that knows a quicker way.
using LevelSubtraction = std::function<void(const std::vector<double>& mixes, Matrix& corner)>;

// [D B; B' C]. A vector has the levels' entries first, level by level, and then the corner's.
struct Arrowhead {
  Index width = 1;
  std::vector<double> diagonal;  // D: a whole width x width block for each level, if there are any
  Border border;                 // B
  Matrix corner;                 // C

  Index eliminated() const { return border.levels() * width; }
  Index size() const { return eliminated() + corner.rows(); }
};

// An inverse in the shape of its matrix: D^-1, B, and the whole of (C - B' D^-1 B)^-1.
struct ArrowheadInverse : Arrowhead {
  std::vector<double> times(std::vector<double> vector) const;
};

// x' A^-1 x for one sparse x after another, at the square of their entries. One for each thread.
class InverseForm {
 public:
  explicit InverseForm(const ArrowheadInverse& inverse);
  // Adds to entry i of x.
  void add(Index i, double value);
  // Returns the form, and makes x zero again.
  double take();

 private:
  const ArrowheadInverse* inverse_;
  std::vector<std::pair<Index, double>> in_levels_;
  std::vector<Index> in_corner_;
  std::vector<double> values_;
  std::vector<char> listed_;
};

// No bit of a result depends on the number of threads.
class ArrowheadCholesky {
 public:
  // Reads the corner's lower triangle. Empty unless the matrix is positive definite, with the
  // pivots more than `least_pivot` of the corner's diagonal.
  static std::optional<ArrowheadCholesky> factorise(Arrowhead matrix, double least_pivot,
                                                    const Execution& execution,
                                                    const LevelSubtraction& subtract = {});

  double log_determinant() const { return log_determinant_; }
  std::vector<double> solve(std::vector<double> right_side) const;
  // L^-1 times the vector, whose zeros cost little.
  std::vector<double> whiten(std::vector<double> vector) const;

  // R, upper triangular, such that R R' is the corner of the inverse.
  const Matrix& corner_root() const { return root_; }
  // The sum of the levels' width x width blocks on the diagonal of the inverse.
  Matrix sum_over_levels(const Execution& execution, const LevelSubtraction& subtract = {}) const;
  ArrowheadInverse inverse(const Execution& execution) &&;

 private:
  ArrowheadCholesky() = default;

  Index width_ = 1;
  std::vector<double> whiteners_;  // W for each level, lower triangular: W'W = D^-1
  Border border_;
  Matrix root_;
  double log_determinant_ = 0;
};

}  // namespace pacbayes
