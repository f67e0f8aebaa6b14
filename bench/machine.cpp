// This machine's speed of reading memory, and its peak rate of arithmetic. limit.py builds it with
// -march=native.

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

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
double seconds(int threads, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> team;
  for (int thread = 1; thread < threads; ++thread) team.emplace_back(work, thread);
  work(0);
  for (std::thread& member : team) member.join();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

// `memory` is aligned to a vector.
extern "C" double bytes_a_second(const Vector* memory, long bytes, int threads) {
  // Whether one stream a thread reads faster than several depends on the processor.
  const long steps = bytes / static_cast<long>(sizeof(Vector)) / chains / threads;
  const auto reading = [&](long step_stride, long chain_stride) {
    return seconds(threads, [=](int thread) {
      const Vector* share = memory + thread * steps * chains;
      accumulate(steps, [=](Vector sum, long step, int k) {
        return sum + share[step * step_stride + k * chain_stride];
      });
    });
  };
  return static_cast<double>(bytes) / std::min(reading(chains, 1), reading(1, steps - 1));
}

extern "C" double operations_a_second(int threads) {
  constexpr long steps = 5'000'000;
  const auto multiply = [](int) {
    const Vector factor = Vector{} + (sink * 0 + 0.5);
    accumulate(steps, [=](Vector sum, long, int) { return sum * factor + factor; });
  };
  return 2.0 * lanes * chains * steps * threads / seconds(threads, multiply);
}
