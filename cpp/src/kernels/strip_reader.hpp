#pragma once

// Reads one strip of a block of rows, less the shifts.

#include "kernels/outer.hpp"
#include "kernels/reading.hpp"

namespace pacbayes::kernels {
namespace {

struct StripTask {
  const SourceColumn* columns;
  Index column_count;
  const Index* index;
  const double* shifts;
  Index begin;
  Index count;
  const double* row_scale;
  double* out;

  PACBAYES_INLINE Index position(Index row) const {
    return index ? index[begin + row] : begin + row;
  }
};

#ifdef __AVX512F__
// A run of adjacent columns and then one more, as with a row-major X and its y, in two loads.
template <class Number, class Last>
class RunAndColumn {
 public:
  PACBAYES_INLINE explicit RunAndColumn(const StripTask& task)
      : run_(task.columns[0]),
        last_(task.columns[task.column_count - 1]),
        last_lane_(1U << (task.column_count - 1)),
        shifts_(load(task.shifts)) {}

  PACBAYES_INLINE Vector operator()(Index position) const {
    const std::byte* row = run_.data + position * run_.row_stride;
    const __mmask8 run_lanes = last_lane_ - 1;
    const Vector run = sizeof(Number) == sizeof(double)
                           ? _mm512_maskz_loadu_pd(run_lanes, row)
                           : _mm512_maskz_cvtps_pd(0xff, _mm256_maskz_loadu_ps(run_lanes, row));
    const double last = read_one<Last>(last_.data + position * last_.row_stride);
    return _mm512_mask_broadcastsd_pd(run, last_lane_, _mm_set_sd(last)) - shifts_;
  }

 private:
  SourceColumn run_;
  SourceColumn last_;
  __mmask8 last_lane_;
  Vector shifts_;
};
#endif

// Calls use(reader) if one can read a whole row of the strip at once, and says whether it did.
template <class Use>
PACBAYES_INLINE bool with_row_reader([[maybe_unused]] const StripTask& task,
                                     [[maybe_unused]] const Use& use) {
#ifdef __AVX512F__
  if (task.column_count < 3 || task.columns->adjacent != task.column_count - 1) return false;
  const bool single_last = task.columns[task.column_count - 1].single_precision;
  if (task.columns->single_precision) {
    single_last ? use(RunAndColumn<float, float>(task)) : use(RunAndColumn<float, double>(task));
  } else {
    single_last ? use(RunAndColumn<double, float>(task)) : use(RunAndColumn<double, double>(task));
  }
  return true;
#else
  return false;
#endif
}

}  // namespace
}  // namespace pacbayes::kernels
