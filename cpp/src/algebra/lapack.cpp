#include "pacbayes/algebra/lapack.hpp"

#include <atomic>

namespace pacbayes {
namespace {

std::atomic<Lapack (*)()> provider = nullptr;

}  // namespace

void set_lapack_provider(Lapack (*provide)()) { provider = provide; }

Lapack lapack() {
  const auto provide = provider.load();
  return provide != nullptr ? provide() : Lapack{};
}

}  // namespace pacbayes
