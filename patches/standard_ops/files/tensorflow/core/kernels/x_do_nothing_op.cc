// Copyright 2026 The tfpatch Authors. SPDX-License-Identifier: Apache-2.0

// See docs in ../ops/x_do_nothing_op.cc.

#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {

class XDoNothingOp : public OpKernel {
 public:
  explicit XDoNothingOp(OpKernelConstruction* context) : OpKernel(context) {}

  // The output shares the input's buffer.
  void Compute(OpKernelContext* context) override {
    context->set_output(0, context->input(0));
  }

  bool IsExpensive() override { return false; }
};

REGISTER_KERNEL_BUILDER(Name("XDoNothing").Device(DEVICE_CPU), XDoNothingOp);

// The kernel never reads the tensor's memory, so it serves a GPU as well.
REGISTER_KERNEL_BUILDER(Name("XDoNothing").Device(DEVICE_GPU), XDoNothingOp);

}  // namespace tensorflow
