#include "kernels/keys.hpp"

#include "kernels/simd.hpp"

namespace pacbayes::kernels {
namespace {

using Bits = std::uint64_t __attribute__((vector_size(sizeof(Vector))));

void count_edges(const KeyTask& shared, Index* out) {
  const KeyTask task = shared;
  Bits states{};
  for (int lane = 0; lane < lanes; ++lane) states[lane] = task.first_state + lane * task.step;
  for (Index i = 0; i < task.count; i += lanes, states += lanes * task.step) {
    Bits keys = (states ^ (states >> 30)) * 0xbf58476d1ce4e5b9;
    keys = (keys ^ (keys >> 27)) * 0x94d049bb133111eb;
    keys = (keys ^ (keys >> 31)) >> 11;
    Bits above{};
    for (Index k = 0; k < task.edge_count; ++k) above += (keys - task.edges[k]) >> 63;
    const Bits passed = static_cast<std::uint64_t>(task.edge_count) - above;
    __builtin_memcpy(out + i, &passed, sizeof passed);
  }
}

void mix_column(const double* values, Index padded_size, std::uint64_t factor,
                std::uint64_t* fingerprints) {
  for (Index i = 0; i < padded_size; i += lanes) {
    const auto bits = __builtin_bit_cast(Bits, load(values + i) + 0.0);  // -0 becomes 0
    Bits sums;
    __builtin_memcpy(&sums, fingerprints + i, sizeof sums);
    // Round numbers differ in their high bits alone, which a product would shift out.
    sums += (bits ^ (bits >> 32)) * factor;
    __builtin_memcpy(fingerprints + i, &sums, sizeof sums);
  }
}

}  // namespace

PACBAYES_DEFINE_KERNELS(KeyKernels, keys){count_edges, mix_column};

}  // namespace pacbayes::kernels
