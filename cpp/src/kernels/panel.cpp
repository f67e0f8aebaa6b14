#include "kernels/panel.hpp"

#include "kernels/reading.hpp"
#include "kernels/shuffles.hpp"

namespace pacbayes::kernels {
namespace {

PACBAYES_INLINE const std::byte* row_address(const PackTask& task, Index row) {
  return task.source.data + (task.index ? task.index[row] : row) * task.source.row_stride;
}

PACBAYES_INLINE double shift_of(const PackTask& task, Index column) {
  return task.shift ? task.shift[column] : 0.0;
}

template <class Number>
void pack_one_by_one(const PackTask& task, Index first_row) {
  for (Index i = first_row; i < task.count; ++i) {
    const std::byte* row = row_address(task, i);
    for (Index j = 0; j < task.source.columns; ++j) {
      const double value = read_one<Number>(row + j * task.source.column_stride);
      task.out[j * task.stride + i] = value - shift_of(task, j);
    }
  }
}

template <class Number>
void pack_columns(const PackTask& task, Index rows) {
  for (Index j = 0; j < task.source.columns; ++j) {
    const std::byte* in = task.source.data + j * task.source.column_stride;
    double* out = task.out + j * task.stride;
    const Vector shift = broadcast(shift_of(task, j));
    for (Index i = 0; i < rows; i += lanes) {
      store(out + i, read_vector<Number>(in + i * sizeof(Number)) - shift);
    }
  }
}

// Transposes a strip of `width` adjacent columns, `lanes` rows at a time.
template <class Number, int width>
void pack_strip(const PackTask& shared, Index rows, Index first) {
  if constexpr (width > 1) {
    if (shared.source.columns - first < width) {
      return pack_strip<Number, width - 1>(shared, rows, first);
    }
  }
  const PackTask task = shared;  // A copy, which the stores below cannot be taken to change.
  Vector shifts[width];
  for (int j = 0; j < width; ++j) shifts[j] = broadcast(shift_of(task, first + j));
  double* out = task.out + first * task.stride;
  // Each strip fetches its share of the next block, in order.
  constexpr Index size = sizeof(Number);
  const bool dense = task.index == nullptr && task.source.row_stride == task.source.columns * size;
  const Index share = task.count * task.source.row_stride + first * rows * size;
  for (Index i = 0; i < rows; i += lanes) {
    for (Index at = 0; dense && at < lanes * width * size; at += 64) {
      __builtin_prefetch(task.source.data + share + i * width * size + at, 0, 2);
    }
    Vector square[lanes];
    PACBAYES_UNROLL
    for (int k = 0; k < lanes; ++k) {
      square[k] = read_first<Number, width>(row_address(task, i + k) + first * sizeof(Number));
    }
    transpose(square);
    PACBAYES_UNROLL
    for (int j = 0; j < width; ++j) {
      store(out + j * task.stride + i, square[j] - shifts[j]);
    }
  }
}

template <class Number>
void pack_as(const PackTask& task) {
  constexpr Index size = sizeof(Number);
  Index rows = task.count / lanes * lanes;
  if (task.source.row_stride == size && task.index == nullptr) {
    pack_columns<Number>(task, rows);
  } else if (task.source.column_stride == size) {
    for (Index first = 0; first < task.source.columns; first += lanes) {
      pack_strip<Number, lanes>(task, rows, first);
    }
  } else {
    rows = 0;
  }
  pack_one_by_one<Number>(task, rows);
}

void pack(const PackTask& task) {
  task.source.single_precision ? pack_as<float>(task) : pack_as<double>(task);
}

template <int outputs, int vectors>
PACBAYES_INLINE void multiply_tile(const MultiplyTask& task, Index output, Index row) {
  Vector sums[outputs][vectors] = {};
  const double* factors = task.factors + output * task.inputs;
  for (Index j = 0; j < task.inputs; ++j) {
    Vector in[vectors];
    PACBAYES_UNROLL
    for (int v = 0; v < vectors; ++v) in[v] = load(task.in + j * task.in_stride + row + v * lanes);
    PACBAYES_UNROLL
    for (int k = 0; k < outputs; ++k) {
      const Vector factor = broadcast(factors[k * task.inputs + j]);
      PACBAYES_UNROLL
      for (int v = 0; v < vectors; ++v) sums[k][v] = multiply_add(factor, in[v], sums[k][v]);
    }
  }
  PACBAYES_UNROLL
  for (int k = 0; k < outputs; ++k) {
    PACBAYES_UNROLL
    for (int v = 0; v < vectors; ++v) {
      store(task.out + (output + k) * task.out_stride + row + v * lanes, sums[k][v]);
    }
  }
}

template <int outputs>
void multiply_outputs(const MultiplyTask& task, Index output) {
  if constexpr (outputs > 1) {
    if (task.outputs - output < outputs) return multiply_outputs<outputs - 1>(task, output);
  }
  constexpr int vectors = registers / 8;
  Index row = 0;
  for (; row + vectors * lanes <= task.padded_size; row += vectors * lanes) {
    multiply_tile<outputs, vectors>(task, output, row);
  }
  for (; row < task.padded_size; row += lanes) multiply_tile<outputs, 1>(task, output, row);
}

void multiply(const MultiplyTask& task) {
  constexpr int outputs = 6;
  for (Index output = 0; output < task.outputs; output += outputs) {
    multiply_outputs<outputs>(task, output);
  }
}

void square(double* column, Index padded_size) {
  for (Index i = 0; i < padded_size; i += lanes) {
    store(column + i, load(column + i) * load(column + i));
  }
}

}  // namespace

PACBAYES_DEFINE_KERNELS(PanelKernels, panel){pack, multiply, square};

}  // namespace pacbayes::kernels
