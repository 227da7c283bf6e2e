// As for ArrayRef.h. With no members, code that does use the type fails to compile.
#pragma once

namespace llvm {

template <typename T>
struct SmallVector {};

}  // namespace llvm
