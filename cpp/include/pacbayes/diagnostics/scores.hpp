#pragma once

// How good a model's answers are, from rows that arrive in batches. Each span has a value a row, or
// is empty: no weights are weights of 1, and no segments put every row in segment 0.

#include <array>
#include <map>
#include <span>
#include <vector>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes::diagnostics {

using Values = std::span<const double>;
using Codes = std::span<const Index>;

class ErrorSums {
 public:
  struct Answers {
    Values y, predictions, lower, upper, log_losses, weights;
  };
  void add(const Answers& answers, Codes segments);

  // A row for each segment: its rows of positive weight and their weight; the means of the error,
  // of its square and of its size; the targets' variance; and the means of the log loss, of a
  // target's being in its interval, and of the intervals' width.
  Matrix table() const;

 private:
  struct Tally {
    double rows = 0, weight = 0, errors = 0, squares = 0, sizes = 0;
    double target_mean = 0, target_squares = 0, log_losses = 0, covered = 0, widths = 0;
  };
  std::vector<Tally> tallies_;
};

class ClassSums {
 public:
  static constexpr Index bins = 10;

  // `probabilities` has a row for each row, of `classes` columns, which may be 0. An actual class
  // past those has an infinite log loss. Other probabilities count as 2^-52 at least.
  struct Answers {
    Codes actual, predicted;
    Values probabilities, weights;
    Index classes;
  };
  void add(const Answers& answers, Codes segments);

  // A row for each segment, actual class and predicted class that occur: those, and their weight.
  Matrix confusion() const;
  // A row for each segment: its rows of positive weight, the sum of their log losses, and for each
  // bin of probability the weight, the sum of the probabilities and the weight that came true. The
  // probability is that of class 1 of two, and of the likeliest of more.
  Matrix table() const;

 private:
  using Tally = std::array<double, 2 + 3 * bins>;
  std::vector<Tally> tallies_;
  std::map<std::array<Index, 3>, double> confusion_;
};

}  // namespace pacbayes::diagnostics
