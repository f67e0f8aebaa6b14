#pragma once

#include "kernels/dispatch.hpp"
#include "pacbayes/machine/index.hpp"

namespace pacbayes::kernels {

// A strip is a row-major matrix of this many columns, with no gap between its rows.
constexpr Index strip_width = 32;

// Each entry takes its products one by one, in order, so no bit depends on how the rows or the
// depth are split between calls.
struct StripKernels {
  // out -= left * strip, where `left` is rows x depth with its rows `stride` apart.
  void (*subtract)(const double* left, Index stride, Index rows, Index depth, const double* strip,
                   double* out);
  // Rows [begin, end) of lower^-1 * strip, in place. The rows before `begin` are solved already.
  void (*substitute)(const double* lower, Index stride, Index begin, Index end, double* strip);
};

PACBAYES_DECLARE_KERNELS(StripKernels, strips)

}  // namespace pacbayes::kernels
