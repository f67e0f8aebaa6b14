#pragma once

#include "kernels/outer.hpp"
#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

PACBAYES_INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }

// Evenly spaced addresses for a loop to prefetch.
struct Fetch {
  const std::byte* next;
  Index step;

  PACBAYES_INLINE void one() {
    __builtin_prefetch(next, 0, 2);
    next = in_register(next + step);
  }
};

// Deals the upcoming memory to a block's loops, in order and at an even pace. Memory serves one
// steady stream faster than many, or than bursts.
class Fetcher {
 public:
  // `prefetches` is the sum of what `share` will be asked for. A share may overrun its stretch.
  PACBAYES_INLINE Fetcher(Upcoming upcoming, Index prefetches)
      : stretch_(upcoming.stretches),
        last_(upcoming.stretches + upcoming.count),
        step_(smaller(line, (upcoming.bytes + upcoming.count * 8 * line) / prefetches + 1)) {}

  // What a loop of so many prefetches should ask for.
  PACBAYES_INLINE Fetch share(Index prefetches) {
    if (left_ <= 0) {
      // Prefetching an unmapped address can be slow, so an idle loop asks for this object.
      if (stretch_ == last_) return {reinterpret_cast<const std::byte*>(this), 0};
      next_ = stretch_->start;
      left_ = stretch_++->bytes;
    }
    const Fetch fetch{next_, step_};
    next_ += prefetches * step_;
    left_ -= prefetches * step_;
    return fetch;
  }

 private:
  static constexpr Index line = 64;

  const Stretch* stretch_;
  const Stretch* last_;
  Index step_;
  const std::byte* next_ = nullptr;
  Index left_ = 0;
};

}  // namespace
}  // namespace pacbayes::kernels
