#pragma once

#include <span>
#include <vector>

#include "pacbayes/execution.hpp"
#include "pacbayes/rows.hpp"

namespace pacbayes {

struct Interval {
  double low;
  double high;
};

// Linear functions of a row x, whose values are clipped before use. Function k is
// functions(k, features) + sum over j of functions(k, j) * (x_j - centre[j]).
//
// They are read as alternatives (the snapshots of a sequential fit), or as one Gaussian predictor:
// function 0 plus each of the others times an independent standard normal number.
class LinearModels {
 public:
  // Throws InputError unless the shapes agree, there is a function, and all values are finite.
  // The ends of `clip` may be infinite.
  LinearModels(std::vector<double> centre, Matrix functions, Interval clip);

  Index features() const { return std::ssize(centre_); }
  Index size() const { return functions_.rows(); }
  const std::vector<double>& centre() const { return centre_; }
  const Matrix& functions() const { return functions_; }
  Interval clip() const { return clip_; }

  // Function k alone.
  LinearModels only(Index k) const;

 private:
  std::vector<double> centre_;
  Matrix functions_;
  Interval clip_;
};

// Each writes x.size() predictions. They throw InputError for a wrong shape, LocatedError for a
// value that is not finite, and NumericalError if a prediction overflows.

// The mean of the clipped functions, with these weights, which sum to one.
void predict_average(const LinearModels& models, std::span<const double> weights, const Rows& x,
                     double* out, const Execution& execution = {});

// For each row, the clipped function that `choices` names.
void predict_chosen(const LinearModels& models, std::span<const Index> choices, const Rows& x,
                    double* out, const Execution& execution = {});

// For each row, the clipped draw of the Gaussian predictor at that standard normal number.
void predict_gaussian_draw(const LinearModels& models, std::span<const double> normals,
                           const Rows& x, double* out, const Execution& execution = {});

// The mean of those draws. The clip must be finite and not a single point.
void predict_gaussian_mean(const LinearModels& models, const Rows& x, double* out,
                           const Execution& execution = {});

}  // namespace pacbayes
