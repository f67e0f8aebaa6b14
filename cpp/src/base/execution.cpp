#include "pacbayes/base/execution.hpp"

#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <limits>
#include <mutex>
#include <system_error>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace pacbayes {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto interrupt_period = std::chrono::milliseconds(50);

// Unwinds a task whose result is no longer wanted.
struct Cancelled : std::exception {};

// The earliest failure of a loop. Tasks before it run on, so the error that is reported does not
// depend on timing; an interrupt counts as task -1, and so stops them all.
class Failure {
 public:
  bool cancels(Index task) const { return task_.load(std::memory_order_relaxed) < task; }

  void record(Index task) {
    const std::lock_guard lock(mutex_);
    if (task >= task_) return;
    error_ = std::current_exception();
    task_ = task;
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::mutex mutex_;
  std::atomic<Index> task_ = std::numeric_limits<Index>::max();
  std::exception_ptr error_;
};

struct CurrentTask {
  Failure* failure = nullptr;
  Index task = 0;
};

thread_local CurrentTask current;
thread_local void (*check_interrupt)() = nullptr;
thread_local Clock::time_point next_check;

// Read once, on loading, as BLAS does: Dask sets it for its workers in the caller's process too.
const double thread_limit = [] {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long asked = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  const double quota = std::ceil(cpu_quota());
  return asked > 0 ? std::min(static_cast<double>(asked), quota) : quota;
}();

int default_threads() {
  int threads = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) threads = CPU_COUNT(&allowed);
#endif
  return thread_limit > 0 && thread_limit < threads ? static_cast<int>(thread_limit) : threads;
}

}  // namespace

double cpu_quota(const std::string& root) {
  double least = std::numeric_limits<double>::infinity();
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool v2 = controllers.empty();
    if (!v2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group at the top of the mount, whatever the path says.
    for (path += '/'; path.starts_with('/');) {
      path.erase(path.rfind('/'));
      const std::string folder = mount + path;
      double quota = 0, period = 0;  // No limit is "max" in v2, and -1 in v1.
      std::ifstream(folder + (v2 ? "/cpu.max" : "/cpu.cfs_quota_us")) >> quota >> period;
      if (!v2) std::ifstream(folder + "/cpu.cfs_period_us") >> period;
      if (quota > 0 && period > 0) least = std::min(least, quota / period);
    }
  }
  return least;
}

int Execution::workers(Index tasks) const {
  if (tasks <= 1) return 1;
  return static_cast<int>(std::clamp<Index>(threads > 0 ? threads : default_threads(), 1, tasks));
}

void checkpoint() {
  if (current.failure != nullptr && current.failure->cancels(current.task)) throw Cancelled{};
  if (check_interrupt == nullptr || Clock::now() < next_check) return;
  try {
    check_interrupt();
  } catch (...) {
    if (current.failure != nullptr) current.failure->record(-1);
    throw;
  }
  next_check = Clock::now() + interrupt_period;
}

InterruptScope::InterruptScope(void (*check)()) : previous_(std::exchange(check_interrupt, check)) {
  next_check = Clock::now() + interrupt_period;
}

InterruptScope::~InterruptScope() { check_interrupt = previous_; }

void parallel_for(const Execution& execution, Index tasks,
                  const std::function<void(Index, int)>& body) {
  Failure failure;
  std::atomic<Index> next = 0;
  std::mutex mutex;
  std::condition_variable worker_ended;
  std::size_t ended = 0;

  const auto attempt = [&](Index task, const auto& action) {
    const CurrentTask outer = std::exchange(current, {&failure, task});
    try {
      checkpoint();
      action();
    } catch (...) {
      failure.record(task);
    }
    current = outer;
  };
  const auto work = [&](int worker) {
    for (Index task = next++; task < tasks && !failure.cancels(task); task = next++) {
      attempt(task, [&] { body(task, worker); });
    }
  };

  const int workers = execution.workers(tasks);
  std::vector<std::thread> threads;
  threads.reserve(workers - 1);
  for (int worker = 1; worker < workers; ++worker) {
    try {
      threads.emplace_back([&, worker] {
        work(worker);
        const std::lock_guard lock(mutex);
        ++ended;
        worker_ended.notify_one();
      });
    } catch (const std::system_error&) {
      break;  // The threads that did start share the tasks.
    }
  }
  work(0);

  // Only this thread can notice an interrupt, so it keeps looking while the others finish.
  std::unique_lock lock(mutex);
  while (!worker_ended.wait_for(lock, interrupt_period, [&] { return ended == threads.size(); })) {
    attempt(tasks, [] {});
  }
  lock.unlock();
  for (std::thread& thread : threads) thread.join();
  failure.rethrow();
}

void ordered_for(const Execution& execution, Index tasks, Index window,
                 const std::function<void(Index, int)>& body,
                 const std::function<void(Index)>& finish) {
  std::mutex mutex;
  std::condition_variable progressed;
  std::vector<bool> ready(window);
  Index finished = 0;
  parallel_for(execution, tasks, [&](Index task, int worker) {
    std::unique_lock lock(mutex);
    while (!progressed.wait_for(lock, interrupt_period, [&] { return task < finished + window; })) {
      checkpoint();
    }
    lock.unlock();
    body(task, worker);
    lock.lock();
    ready[task % window] = true;
    while (ready[finished % window]) {
      ready[finished % window] = false;
      finish(finished);
      ++finished;
    }
    progressed.notify_all();
  });
}

}  // namespace pacbayes
