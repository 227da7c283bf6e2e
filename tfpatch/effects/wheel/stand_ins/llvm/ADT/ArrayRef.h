// The 2.19 wheel lacks this header. XLA names the type in a class for GPUs that no kernel uses.
#pragma once

#include <cstdint>

namespace llvm {

template <typename T>
struct ArrayRef {
  template <typename Container>
  ArrayRef(const Container&) {}
};

}  // namespace llvm
