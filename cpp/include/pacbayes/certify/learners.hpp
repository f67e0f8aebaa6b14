#pragma once

// How certified regressors choose their models, and certificates their constants. Nothing here can
// make a bound false, so long as it is given only rows that the proof allows it to see.

#include <span>

#include "pacbayes/linear/model_predictions.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

// The Bayesian posterior (scaled prior, variances by evidence), or without `spread` its mean alone.
// Without rows it is the constant `fallback`.
LinearModel learn_regression(const Statistics& statistics, double fallback, bool spread,
                             const Execution& execution = {});

// Moves the model's mean a short way down the slope of its smoothed miss rate on these rows.
// Near least squares, that lowers the miss rate at first order and costs squared error at second.
LinearModel tune_for_tolerance(const LinearModel& model, Interval clip, const Rows& x,
                               const Rows& y, double tolerance, const Execution& execution = {});

// The bet that gives the least product bound on n losses distributed like `pilot`.
double choose_bet(std::span<const double> pilot, double n, double delta);

// The beta that gives the least Catoni bound at these terms.
double choose_beta(double risk, double kl, double n, double delta);

}  // namespace pacbayes
