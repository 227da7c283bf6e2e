// Copyright 2026 The tfpatch Authors. SPDX-License-Identifier: Apache-2.0

#include <cstdint>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {

REGISTER_OP("XZeroOut")
    .Input("x: int32")
    .Output("zeroed: int32")
    .SetShapeFn(shape_inference::UnchangedShape);

class XZeroOutOp : public OpKernel {
 public:
  explicit XZeroOutOp(OpKernelConstruction* context) : OpKernel(context) {}

  void Compute(OpKernelContext* context) override {
    Tensor* zeroed = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(
                                0, context->input(0).shape(), &zeroed));
    zeroed->flat<int32_t>().setZero();
  }
};

REGISTER_KERNEL_BUILDER(Name("XZeroOut").Device(DEVICE_CPU), XZeroOutOp);

// The kernel writes from the host, where TensorFlow keeps int32 tensors.
REGISTER_KERNEL_BUILDER(
    Name("XZeroOut").Device(DEVICE_GPU).HostMemory("x").HostMemory("zeroed"),
    XZeroOutOp);

}  // namespace tensorflow
