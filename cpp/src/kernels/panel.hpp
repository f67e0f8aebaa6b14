#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/column_group.hpp"

namespace pacbayes::kernels {

// Panel::load for one group. It may write anything in the padding.
struct PackTask {
  ColumnGroup source;
  const Index* index;  // null for rows 0 to count
  Index count;
  const double* shift;
  double* out;
  Index stride;
};

// Panel::multiply, with row-major outputs x inputs factors.
struct MultiplyTask {
  const double* factors;
  Index outputs;
  Index inputs;
  const double* in;
  Index in_stride;
  double* out;
  Index out_stride;
  Index padded_size;
};

struct PanelKernels {
  void (*pack)(const PackTask& task);
  void (*multiply)(const MultiplyTask& task);
  void (*square)(double* column, Index padded_size);
};

PACBAYES_DECLARE_KERNELS(PanelKernels, panel)

}  // namespace pacbayes::kernels
