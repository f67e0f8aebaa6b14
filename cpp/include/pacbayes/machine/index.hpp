#pragma once

#include <cstddef>

namespace pacbayes {

// The type of std::ssize. On macOS std::int64_t is another type of the same width.
using Index = std::ptrdiff_t;
static_assert(sizeof(Index) == 8, "pacbayes needs a 64-bit platform");

}  // namespace pacbayes
