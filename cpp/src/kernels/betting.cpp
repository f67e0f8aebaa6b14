#include "kernels/betting.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

Index multiply_by_bets(const double* bets, const double* losses, const Index* segments, Index size,
                       double* products) {
  for (Index row = 0; row < size; ++row) {
    double* own = products + (segments != nullptr ? segments[row] : 0) * bet_count;
    const Vector loss = broadcast(losses[row] > 0 ? losses[row] : 0);
    PACBAYES_UNROLL
    for (Index k = 0; k < bet_count; k += lanes) {
      store(own + k, load(own + k) * (1 - load(bets + k) * loss));
    }
    if (own[0] < 1e-290) return row;
  }
  return size;
}

}  // namespace

PACBAYES_DEFINE_KERNELS(BettingKernels, betting){multiply_by_bets};

}  // namespace pacbayes::kernels
