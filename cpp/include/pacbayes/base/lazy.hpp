#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace pacbayes {

// A value that is made when it is first read, on whichever thread reads it. Copies share it. If
// `make` throws, the next reader tries again.
template <class Value>
class Lazy {
 public:
  Lazy(Value value = {}) { state_->value = std::move(value); }
  explicit Lazy(std::function<Value()> make) { state_->make = std::move(make); }

  const Value& operator()() const {
    const std::lock_guard lock(state_->mutex);
    if (state_->make) state_->value = state_->make();
    state_->make = nullptr;
    return state_->value;
  }

 private:
  struct State {
    std::mutex mutex;
    std::function<Value()> make;
    Value value;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace pacbayes
