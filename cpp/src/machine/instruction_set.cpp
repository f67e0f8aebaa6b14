#include "pacbayes/machine/instruction_set.hpp"

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace pacbayes {
namespace {

// __builtin_cpu_supports would be shorter, but some toolchains never initialise what it reads.
InstructionSet fastest_supported() {
#ifdef __x86_64__
  const auto has = [](unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; };
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA) ||
      !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) {
    return InstructionSet::baseline;
  }
  unsigned saved_registers = 0;
  __asm__ volatile("xgetbv" : "=a"(saved_registers), "=d"(edx) : "c"(0));
  constexpr unsigned avx_registers = 0x06, avx512_registers = 0xe6;
  if (has(ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL) &&
      has(saved_registers, avx512_registers)) {
    return InstructionSet::avx512;
  }
  if (has(ebx, bit_AVX2) && has(saved_registers, avx_registers)) return InstructionSet::avx2;
#endif
  return InstructionSet::baseline;
}

InstructionSet named(std::string_view name) {
  std::string choices;
  for (const InstructionSet set : supported_instruction_sets()) {
    if (name == name_of(set)) return set;
    choices += (choices.empty() ? "" : ", ") + std::string(name_of(set));
  }
  throw std::invalid_argument("the instruction set must be one of " + choices +
                              " on this machine; got '" + std::string(name) + "'");
}

std::atomic<InstructionSet>& active() {
  static std::atomic<InstructionSet> set = [] {
    const char* name = std::getenv("PACBAYES_INSTRUCTION_SET");
    return name != nullptr && *name != '\0' ? named(name) : fastest_supported();
  }();
  return set;
}

}  // namespace

std::string_view name_of(InstructionSet set) {
  if (set == InstructionSet::avx512) return "avx512";
  return set == InstructionSet::avx2 ? "avx2" : "baseline";
}

std::vector<InstructionSet> supported_instruction_sets() {
  std::vector<InstructionSet> sets;
  for (int set = 0; set <= static_cast<int>(fastest_supported()); ++set) {
    sets.push_back(static_cast<InstructionSet>(set));
  }
  return sets;
}

InstructionSet active_instruction_set() { return active().load(std::memory_order_relaxed); }

void use_instruction_set(std::string_view name) { active() = named(name); }

}  // namespace pacbayes
