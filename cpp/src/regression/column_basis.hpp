#pragma once

#include <span>
#include <vector>

#include "pacbayes/base/extended_vector.hpp"
#include "pacbayes/regression/normal_equations.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

// 0, 1, ..., count - 1.
std::vector<Index> first_columns(Index count);

// The regression of one target on the features, in the scaled units of its equations.
struct Regression {
  // Throws InputError if there is no such target, and as Statistics::require_solvable does.
  Regression(const Statistics& statistics, Index target, bool fit_intercept);

  Index features() const { return equations.features(); }
  double total() const { return equations(response, response).hi; }
  // What turns the column's scaled coefficient into the caller's.
  double coefficient_unit(Index column) const {
    return equations.unit(column) / equations.unit(response);
  }

  NormalEquations equations;
  Index response;    // the target's column in the equations
  double contrasts;  // the total weight, less one with an intercept
  // For each column, the unexplained sum of squares that cannot be told from zero.
  std::vector<double> tolerances;
  // Explaining a column by others, with weights w, adds the sum of w^2 times these to that.
  std::vector<double> noise_levels;
};

// A ridge regression on a changing set of members, in double-double. It keeps a basis of the
// members' span that is orthonormal under A = X'X + diag(ridges). A change costs
// O(members x candidates), after which the effect of any further change can be read off at once.
// Columns are named by their position among the candidates.
class ColumnBasis {
 public:
  // No members yet. `regression` must outlive it.
  ColumnBasis(const Regression& regression, std::vector<Index> candidates);
  explicit ColumnBasis(const Regression& regression);  // every feature is a candidate

  Index candidates() const { return std::ssize(columns_) - 1; }
  Index size() const { return std::ssize(members_); }
  const std::vector<Index>& members() const { return members_; }
  bool contains(Index column) const { return slots_[column] >= 0; }
  double ridge(Index member) const { return ridges_[member]; }
  double log_determinant() const { return log_determinant_; }

  // y'y - y'X A^-1 X'y: the squared residuals plus the ridge penalty.
  DoubleDouble misfit() const { return unexplained(candidates()); }
  // For a column outside: the same with it in place of y, and its product with the residuals.
  DoubleDouble unexplained(Index column) const;
  DoubleDouble correlation(Index column) const;
  // False if the members, to within rounding, leave nothing of this column.
  bool accepts(Index column, double ridge) const;

  DoubleDouble coefficient(Index member) const { return fitted_[weight_entry(member)]; }
  DoubleDouble inverse_diagonal(Index member) const { return squares_[weight_entry(member)]; }

  // Basis vector i < size(). Entry c < candidates() is its product with column c, entry
  // candidates() that with y, and entry weight_entry(member) is that member's weight in it.
  // add() appends a vector and leaves the others alone.
  const ExtendedVector& vector(Index i) const { return vectors_[i]; }
  Index weight_entry(Index member) const { return candidates() + 1 + slots_[member]; }
  Index width() const { return candidates() + 1 + size(); }

  void add(Index column, double ridge);
  void remove(Index member);
  void set_ridge(Index member, double ridge);
  // Starts afresh from these members.
  void assign(std::vector<Index> members, std::span<const double> ridges_by_column);

 private:
  DoubleDouble entry(Index i, Index j) const {
    return regression_->equations(columns_[i], columns_[j]);
  }
  DoubleDouble isolate(Index member);
  void accumulate(const ExtendedVector& vector, DoubleDouble factor);
  void wear(double amplification);

  const Regression* regression_;
  std::vector<Index> columns_;  // the candidates and then the response
  std::vector<Index> members_;
  std::vector<Index> slots_;  // each candidate's position in members_, or -1
  std::vector<double> ridges_;
  std::vector<ExtendedVector> vectors_;  // those past size() are spare
  ExtendedVector squares_;               // the sum of the vectors' squares
  ExtendedVector fitted_;                // the sum of the vectors, each times its product with y
  ExtendedVector direction_;
  std::vector<DoubleDouble> cosines_;
  double log_determinant_ = 0;
  double wear_ = 0;
};

}  // namespace pacbayes
