#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "pacbayes/base/matrix.hpp"

namespace pacbayes {

struct Execution {
  // 0 means the processors that this process may use, or its cpu_quota() or OMP_NUM_THREADS if
  // that is fewer.
  int threads = 0;

  // How many workers a loop of `tasks` tasks gets: from 1 to max(tasks, 1).
  int workers(Index tasks) const;
};

// The processors' worth of time that Linux's control groups, v1 or v2, allow this process: the
// least over its groups and their ancestors, or infinity. `root` stands before /proc and /sys.
double cpu_quota(const std::string& root = "");

// Long loops call this often, on any thread; it costs tens of nanoseconds. It throws if the work
// was interrupted, or if another worker of the same loop has failed.
void checkpoint();

// While it lives, checkpoint() on this thread calls `check` about every 50 ms. `check` interrupts
// the work by throwing.
class InterruptScope {
 public:
  explicit InterruptScope(void (*check)());
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  void (*previous_)();
};

// Calls body(task, worker) for every task in [0, tasks), with worker < execution.workers(tasks).
// The caller is worker 0. Threads last for the call alone, so fork is safe. If tasks throw, the
// exception of the earliest is rethrown here.
void parallel_for(const Execution& execution, Index tasks,
                  const std::function<void(Index task, int worker)>& body);

// As parallel_for, and then finish(task) for every task in increasing order, one at a time. A task
// starts only once task - window has finished.
void ordered_for(const Execution& execution, Index tasks, Index window,
                 const std::function<void(Index task, int worker)>& body,
                 const std::function<void(Index task)>& finish);

// Computes produce(task, worker) in parallel and hands the results to consume in task order, so
// the outcome does not depend on the number of threads. Few results are alive at once.
template <class Produce, class Consume>
void ordered_reduce(const Execution& execution, Index tasks, const Produce& produce,
                    const Consume& consume) {
  const Index window = Index{4} * execution.workers(tasks);
  std::vector<std::optional<decltype(produce(Index{}, 0))>> results(window);
  ordered_for(
      execution, tasks, window,
      [&](Index task, int worker) { results[task % window] = produce(task, worker); },
      [&](Index task) {
        auto result = std::exchange(results[task % window], std::nullopt);
        if (result) consume(std::move(*result));
      });
}

constexpr Index ceil_divide(Index a, Index b) { return (a + b - 1) / b; }

}  // namespace pacbayes
