#pragma once

// Each source in this folder is compiled once per instruction set. Its header declares a table of
// function pointers with PACBAYES_DECLARE_KERNELS, the source fills it with
// PACBAYES_DEFINE_KERNELS, and kernels::name() gives the table of the active instruction set.
//
// The linker keeps one copy of any template or inline function, and may keep the AVX-512 one. So
// these sources take plain pointers, call nothing inline from outside (no std::vector, std::min or
// Panel), and keep their own helpers in an unnamed namespace.

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#ifdef PACBAYES_INSTRUCTION_SET
// The kernels themselves never dispatch, which spares them the standard library's large headers.
#define PACBAYES_DECLARE_KERNELS(Table, name) \
  extern const Table baseline_##name, avx2_##name, avx512_##name;
#else
#include "pacbayes/machine/instruction_set.hpp"

#ifdef __x86_64__
#define PACBAYES_ACTIVE_KERNELS(name)                      \
  const InstructionSet set = active_instruction_set();     \
  if (set == InstructionSet::avx512) return avx512_##name; \
  return set == InstructionSet::avx2 ? avx2_##name : baseline_##name;
#else
#define PACBAYES_ACTIVE_KERNELS(name) return baseline_##name;
#endif

#define PACBAYES_DECLARE_KERNELS(Table, name)                     \
  extern const Table baseline_##name, avx2_##name, avx512_##name; \
  inline const Table& name() { PACBAYES_ACTIVE_KERNELS(name) }
#endif

#define PACBAYES_JOIN_EXPANDED(set, name) set##_##name
#define PACBAYES_JOIN(set, name) PACBAYES_JOIN_EXPANDED(set, name)
#define PACBAYES_DEFINE_KERNELS(Table, name) \
  const Table PACBAYES_JOIN(PACBAYES_INSTRUCTION_SET, name)
// NOLINTEND(bugprone-macro-parentheses)
