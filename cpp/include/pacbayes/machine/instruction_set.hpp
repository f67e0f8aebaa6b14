#pragma once

#include <string_view>
#include <vector>

namespace pacbayes {

// baseline is SSE2 on x86-64 and NEON on aarch64.
enum class InstructionSet { baseline, avx2, avx512 };

std::string_view name_of(InstructionSet set);

// Those that this processor and operating system can run, slowest first.
std::vector<InstructionSet> supported_instruction_sets();

// The one that kernels use: the fastest, unless the environment variable PACBAYES_INSTRUCTION_SET
// or a call to use_instruction_set names another. An unsupported name is std::invalid_argument.
InstructionSet active_instruction_set();

// For tests and benchmarks. It is process-wide: call it while no other thread is in the library.
void use_instruction_set(std::string_view name);

}  // namespace pacbayes
