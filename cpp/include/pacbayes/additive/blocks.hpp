// A linear model whose coefficients fall into blocks, with the variances that maximise the
// evidence. docs/additive-method.md has the method.
#pragma once

#include <optional>
#include <vector>

#include "pacbayes/additive/covariance.hpp"
#include "pacbayes/statistics/statistics.hpp"

namespace pacbayes {

// The features [first, first + size), and their prior.
struct Block {
  Index first = 0;
  Index size = 0;
  bool flat = false;
  // None is the identity. Otherwise the precision is the sum of one or two penalties, each over its
  // own variance. Their sum must be positive definite.
  std::vector<Matrix> penalties;
  // A group has `width` runs of columns, each with one column for every level. A level's
  // coefficients have one covariance matrix, which is diagonal unless they are `correlated`.
  Index width = 1;
  bool correlated = true;
  // Empty, or the variances to start from, over the noise variance, laid out as in BlockResult.
  std::vector<double> start;
};

struct BlockOptions {
  bool intercept = true;
  // The search ends when a step promises to raise the log evidence by less.
  double tolerance = 1e-11;
  int max_steps = 200;
  // Whether blocks that start with no variance may gain some.
  bool revive = true;
  // The statistics are those of a Newton step for another likelihood: the noise variance is 1, and
  // a second target, if any, is how the log of each row's weight changes with its score, times the
  // score's variance. As in lme4's glmer, the variances then maximise over the flat columns'
  // coefficients, and integrate only the intercept.
  bool newton_step = false;
  bool covariance = true;
};

struct BlockResult {
  // Over the noise variance: none if flat, one for each penalty, or a whole width x width matrix.
  std::vector<double> ratios;
  double degrees = 0;       // of freedom
  bool boundary = false;    // a variance is 0, or a covariance is singular
  bool confounded = false;  // the rows cannot tell it from the flat columns, or from the noise
};

struct BlockFit {
  std::vector<double> coefficients;  // of every feature, and then the intercept
  std::optional<BlockCovariance> covariance;
  std::vector<BlockResult> blocks;
  std::vector<Index> dependent;  // flat columns that earlier ones explain, which are left out
  double noise_variance = 0;
  double squared_error = 0;  // of the posterior mean, summed over the rows
  double contrasts = 0;      // the rows less the flat columns
  // The log evidence is that of the contrasts: -(contrasts * risk + kl).
  double risk = 0;
  double kl = 0;
  // What the flat coefficients add to kl under a prior density of 1, where the noise variance is 1.
  double flat_kl = 0;
  int steps = 0;
  int factorisations = 0;
  bool converged = false;
  bool exact = false;  // the evidence rises all the way to zero noise
};

// Fits the first target. Features in no block get the coefficient 0. No bit of the result depends
// on the number of threads. Throws InputError for bad blocks, too few rows or too many columns.
BlockFit fit_blocks(const Statistics& statistics, const std::vector<Block>& blocks,
                    const BlockOptions& options, const Execution& execution = {});

}  // namespace pacbayes
