#include "kernels/chosen.hpp"

#include "kernels/reading.hpp"

namespace pacbayes::kernels {
namespace {

// Rows go together, so that none waits for its last sum.
template <class Number, int rows>
PACBAYES_INLINE void add_tile(const ChosenTask& task, Index row, Index begin, Index end) {
  const Index stride = task.source.row_stride;
  const std::byte* values = task.source.data + row * stride + begin * task.source.column_stride;
  const double* weights[rows];
  double sums[rows];
  PACBAYES_UNROLL
  for (int k = 0; k < rows; ++k) weights[k] = task.functions[row + k], sums[k] = task.sums[row + k];
  for (Index j = task.first + begin; j < task.first + end; ++j) {
    PACBAYES_UNROLL
    for (int k = 0; k < rows; ++k) {
      const double value = read_one<Number>(values + k * stride) - task.centre[j];
      sums[k] = has_fused_multiply_add ? __builtin_fma(weights[k][j], value, sums[k])
                                       : weights[k][j] * value + sums[k];
      __asm__("" : "+r"(weights[k]));  // Vectors would cost more to fill than they save.
    }
    values += task.source.column_stride;
  }
  PACBAYES_UNROLL
  for (int k = 0; k < rows; ++k) task.sums[row + k] = sums[k];
}

template <class Number>
void add_products_as(const ChosenTask task) {
  constexpr int together = 4;
  const ColumnGroup& source = task.source;
  const bool by_row = source.column_stride == sizeof(Number) && source.columns > 1;
  // Columns that lie apart are read a few at a time.
  const Index step = by_row ? source.columns : 4;
  for (Index begin = 0; begin < source.columns; begin += step) {
    const Index end = begin + step < source.columns ? begin + step : source.columns;
    Index row = 0;
    for (; row + together <= task.count; row += together) {
      if (by_row) fetch_ahead(source.data + row * source.row_stride, together * source.row_stride);
      add_tile<Number, together>(task, row, begin, end);
    }
    for (; row < task.count; ++row) add_tile<Number, 1>(task, row, begin, end);
  }
}

void add_products(const ChosenTask& task) {
  task.source.single_precision ? add_products_as<float>(task) : add_products_as<double>(task);
}

}  // namespace

PACBAYES_DEFINE_KERNELS(ChosenKernels, chosen){add_products};

}  // namespace pacbayes::kernels
