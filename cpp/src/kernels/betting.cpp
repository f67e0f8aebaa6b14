#include "kernels/betting.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

Index add_losses(const double* bets, const double* losses, const Index* segments, Index size,
                 Index known, double* sums) {
  constexpr Index vectors = bet_count / lanes;
  Vector stakes[vectors];
  for (Index v = 0; v < vectors; ++v) stakes[v] = load(bets + v * lanes);
  // Each segment is read a row early, so that no load waits behind a store to an unknown address.
  Index next = segments != nullptr ? segments[0] : 0;
  for (Index row = 0; row < size; ++row) {
    const Index segment = next;
    if (segments != nullptr && row + 1 < size) next = segments[row + 1];
    const double loss = losses[row];
    if (segment < 0 || segment >= known || !(loss >= 0 && loss <= 1)) return row;
    double* own = sums + segment * segment_stride;
    if (own[0] < 1e-290) return row;
    PACBAYES_UNROLL
    for (Index v = 0; v < vectors; ++v) {
      store(own + v * lanes, load(own + v * lanes) * (1 - stakes[v] * loss));
    }
    own[bet_count] += 1;
    own[bet_count + 1] += loss;
  }
  return size;
}

}  // namespace

PACBAYES_DEFINE_KERNELS(BettingKernels, betting){add_losses};

}  // namespace pacbayes::kernels
