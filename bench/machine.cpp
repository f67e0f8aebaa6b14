// Prints this machine's memory read speed (bytes a second) and peak rate of arithmetic (operations
// a second) on the given number of threads. limit.py builds it with -march=native.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace {

#if defined(__AVX512F__)
constexpr long lanes = 8;
#elif defined(__AVX__)
constexpr long lanes = 4;
#else
constexpr long lanes = 2;
#endif
using Vector = double __attribute__((vector_size(sizeof(double) * lanes)));

constexpr int chains = 12;  // independent sums, enough to hide the latency of each operation
thread_local volatile double sink = 0;

template <class Term>
void accumulate(long steps, const Term& next) {
  Vector sums[chains] = {};
  for (int k = 0; k < chains; ++k) sums[k] = Vector{} + (sink + k);
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int k = 0; k < chains; ++k) sums[k] = next(sums[k], step, k);
  }
  for (const Vector& sum : sums) sink = sink + sum[0] + sum[lanes - 1];
}

template <class Work>
double best_seconds(int threads, const Work& work) {
  double best = 1e9;
  for (int repeat = 0; repeat < 15; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> team;
    for (int thread = 1; thread < threads; ++thread) team.emplace_back(work, thread);
    work(0);
    for (std::thread& member : team) member.join();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
  }
  return best;
}

}  // namespace

int main(int count, char** arguments) {
  const int threads = count > 1 ? static_cast<int>(std::strtol(arguments[1], nullptr, 10)) : 1;
  constexpr long bytes = 768L << 20, arithmetic_steps = 5'000'000;
  auto* memory = static_cast<Vector*>(std::aligned_alloc(2L << 20, bytes));
#ifdef __linux__
  madvise(memory, bytes, MADV_HUGEPAGE);  // as NumPy does for large arrays
#endif
  std::memset(memory, 0, bytes);

  // Whether one stream a thread reads faster than several depends on the processor.
  const long steps = bytes / static_cast<long>(sizeof(Vector)) / chains / threads;
  const auto reading = [&](long step_stride, long chain_stride) {
    return best_seconds(threads, [=](int thread) {
      const Vector* share = memory + thread * steps * chains;
      accumulate(steps, [=](Vector sum, long step, int k) {
        return sum + share[step * step_stride + k * chain_stride];
      });
    });
  };
  const double read_seconds = std::min(reading(chains, 1), reading(1, steps - 1));
  const double arithmetic_seconds = best_seconds(threads, [](int) {
    const Vector factor = Vector{} + (sink * 0 + 0.5);
    accumulate(arithmetic_steps, [=](Vector sum, long, int) { return sum * factor + factor; });
  });
  std::printf("%g %g\n", bytes / read_seconds,
              2.0 * lanes * chains * arithmetic_steps * threads / arithmetic_seconds);
  std::free(memory);
}
