#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/column_group.hpp"

namespace pacbayes::kernels {

// The first `count` rows of a dense group, each with a linear function of its own.
struct ChosenTask {
  ColumnGroup source;
  Index count;
  const double* centre;
  const double* const* functions;  // each row's weights
  Index first;                     // the group's first column, among the weights and the centre
  double* sums;
};

struct ChosenKernels {
  // Adds weight * (value - centre) to each row's sum, one column after another. Panel::multiply
  // does the same, and so gives the same bits.
  void (*add_products)(const ChosenTask& task);
};

PACBAYES_DECLARE_KERNELS(ChosenKernels, chosen)

}  // namespace pacbayes::kernels
