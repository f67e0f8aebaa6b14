#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// The lowest levels of the tree of subsets (see selection_tree.cpp), a whole level at a time with
// a node in each lane. Row 0 is the response and row r the column of the r-th level from the
// bottom. Pairs of arrays hold the high and low parts of double-double numbers.
struct Subtree {
  static constexpr Index fewest_levels = 3;  // whose leaves fill the widest vector
  static constexpr Index most_levels = 10;
  // Enough doubles of work space for that many levels, in either precision.
  static constexpr Index workspace_size = 21 << most_levels;

  struct Level {
    double ridge;  // infinite if the column is held at zero
    double log_ridge;
    double tolerance;
  };

  // The same for every subtree of one problem. The scores are those of selection::Scorer.
  Index levels;
  Level columns[most_levels];  // for rows 1 and up
  bool zellner;
  bool integrated;
  double column_penalty;
  double unfitted;
  double shrinkage;
  double total;
  double contrasts;
  double noise;
  double* workspace;

  // This subtree. Bit b of a leaf's number says whether it has the column of row levels - b.
  const double* matrix[2];     // the lower triangle
  const double* noise_levels;  // for rows 1 and up
  double spare_rank;           // how many more columns can be independent
  const double* leaf_priors;
};

// Over the leaves, weighted by exp(score). Vectors start at row 1.
struct SubtreeSummary {
  double* scores;  // of each leaf
  double* inclusion;
  double* mean[2];
  double* covariance[2];
  double top;    // the best score
  double total;  // of exp(score - top)
  double noise;
};

struct SubsetKernels {
  // In doubles, with the low parts ignored. No column may be nearly dependent on others.
  void (*summarise)(const Subtree& tree, SubtreeSummary& summary);
  void (*summarise_extended)(const Subtree& tree, SubtreeSummary& summary);
};

PACBAYES_DECLARE_KERNELS(SubsetKernels, subsets)

}  // namespace pacbayes::kernels
