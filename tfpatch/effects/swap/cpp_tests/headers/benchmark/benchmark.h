// Google's benchmark library, with no benchmark registered.
//
// A benchmark is still compiled. But nothing refers to it, so the linker drops it, and the code
// that only benchmarks call need not be built.
#pragma once

#include_next <benchmark/benchmark.h>

namespace tfpatch {
extern ::benchmark::internal::Benchmark* never_assigned;
}

// Each BENCHMARK macro follows this one with `= registration->Arg(1)->...`. That assignment becomes
// the branch which is not taken.
#undef BENCHMARK_PRIVATE_DECLARE
#define BENCHMARK_PRIVATE_DECLARE(name)                                                    \
  static ::benchmark::internal::Benchmark* BENCHMARK_PRIVATE_NAME(name) BENCHMARK_UNUSED = \
      true ? nullptr : ::tfpatch::never_assigned
