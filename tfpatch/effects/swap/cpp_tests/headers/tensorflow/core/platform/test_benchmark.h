// Old releases have a benchmark library of their own. This does for it what benchmark/benchmark.h
// does for Google's.
#pragma once

#include_next <tensorflow/core/platform/test_benchmark.h>

#ifdef TF_BENCHMARK_CONCAT
#undef BENCHMARK
#define BENCHMARK(function)                                                                    \
  static ::tensorflow::testing::Benchmark* TF_BENCHMARK_CONCAT(unused_, function, __LINE__) = \
      true ? nullptr : (new ::tensorflow::testing::Benchmark(#function, (function)))
#endif
