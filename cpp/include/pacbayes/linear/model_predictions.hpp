// What a LinearModel predicts. Each function writes x.size() values and fails as ModelBlock does.
#pragma once

#include <limits>
#include <span>

#include "pacbayes/linear/linear_model.hpp"

namespace pacbayes {

struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// Each row's mean value, and its standard deviation.
void predict_moments(const LinearModel& model, const Rows& x, double* mean, double* spread,
                     const Execution& execution = {});

// Each row's mean value or, given one standard normal number a row, its value under a fresh draw.
void predict_draws(const LinearModel& model, Interval clip, std::span<const double> normals,
                   const Rows& x, double* out, const Execution& execution = {});

// The mean of the clipped draws. The clip must be finite and not a single point.
void predict_mean_of_draws(const LinearModel& model, Interval clip, const Rows& x, double* out,
                           const Execution& execution = {});

// A finite set of functions is a model too: function k is the mean plus row k of the factor.

// The mean of the clipped functions, with these weights, which sum to one.
void predict_average(const LinearModel& functions, Interval clip, std::span<const double> weights,
                     const Rows& x, double* out, const Execution& execution = {});

// For each row, the clipped function that `choices` names. A negative choice is function 0.
void predict_chosen(const LinearModel& functions, Interval clip, std::span<const Index> choices,
                    const Rows& x, double* out, const Execution& execution = {});

// Row-major, x.size() x 2: E sigmoid(-value) and E sigmoid(value).
void class_probabilities(const LinearModel& model, const Rows& x, double* out,
                         const Execution& execution = {});

}  // namespace pacbayes
