// Stands in for MLIR's header, in wheels that lack the headers of LLVM which that one includes.
//
// A fifth of the files of XLA kernels register MlirXlaOpKernel for some op, and that class holds a
// context. Its code is all in the wheel, so only the size matters here: that of one pointer. Code
// that uses a context in any other way does not compile, and is refused.

#ifndef TFPATCH_STAND_IN_MLIR_CONTEXT_H_
#define TFPATCH_STAND_IN_MLIR_CONTEXT_H_

namespace mlir {

class MLIRContext {
 public:
  MLIRContext() = delete;
  ~MLIRContext();

 private:
  void* implementation_;
};

}  // namespace mlir

#endif
