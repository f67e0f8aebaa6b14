// Local minimisers of smooth functions.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace pacbayes {

// Returns the value at `point` and overwrites `gradient`, which has the same length.
using SmoothFunction =
    std::function<double(std::span<const double> point, std::span<double> gradient)>;

// Limited-memory BFGS from `start`. Stops after `max_steps` steps, or when several in a row lower
// the value by less than `tolerance` of itself. Points whose value is not finite are stepped back
// from, so the result is never worse than `start`.
std::vector<double> minimise_smooth(const SmoothFunction& function, std::vector<double> start,
                                    int max_steps, double tolerance);

struct ScalarSearch {
  double start;
  double step;  // of the first probe; it doubles until a minimum is bracketed
  double low;
  double high;
  double tolerance;  // on the argument
};

// The argument of a local minimum in [low, high], ends included. The value may be +inf.
double minimise_scalar(const std::function<double(double)>& function, const ScalarSearch& search);

}  // namespace pacbayes
