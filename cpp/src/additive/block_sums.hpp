#pragma once

#include <vector>

#include "additive/basis.hpp"
#include "pacbayes/additive/blocks.hpp"

namespace pacbayes::additive {

// The cross-products that the search needs, in doubles. The coordinates are the eliminated block's,
// then the flat columns', then the other blocks'. A group's go level by level.
struct BlockSums {
  BlockSums(const Statistics& statistics, const std::vector<Block>& blocks, bool intercept,
            const Execution& execution);

  std::vector<Index> columns;  // of each coordinate; the intercept's is statistics.features()
  std::vector<double> shifts;  // taken from each column
  std::vector<Index> firsts;   // each block's first coordinate, unless it is flat
  std::vector<Index> dependent;

  // In these coordinates each penalty is diagonal. With one, it is the identity. With two, they are
  // diag(shares) * sizes[0] and diag(1 - shares) * sizes[1].
  struct Penalties {
    std::vector<double> shares;
    double sizes[2] = {1, 1};
  };
  Basis whitening;
  std::vector<Penalties> penalties;
  Arrowhead gram;
  Border plain_border;  // before whitening, if that changes it

  // The target is what least squares on the flat columns leaves of it, so that no digit of a small
  // residual is lost to them.
  std::vector<double> flat_fit;
  double flat_log_determinant = 0;
  std::vector<double> moments;
  double total = 0;
  std::vector<double> tilt;  // the moments of the second target, if there is one

  Index flat() const { return std::ssize(flat_fit); }
};

}  // namespace pacbayes::additive
