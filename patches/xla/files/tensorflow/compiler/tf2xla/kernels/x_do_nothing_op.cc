// Copyright 2026 The tfpatch Authors. SPDX-License-Identifier: Apache-2.0

// xla_builder.h moves between releases. xla_op_kernel.h includes the right one.
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {
namespace {

class XDoNothingOp : public XlaOpKernel {
 public:
  explicit XDoNothingOp(OpKernelConstruction* ctx) : XlaOpKernel(ctx) {}

  void Compile(XlaOpKernelContext* ctx) override {
    ctx->SetOutput(0, ctx->Input(0));
  }
};

REGISTER_XLA_OP(Name("XDoNothing"), XDoNothingOp);

}  // namespace
}  // namespace tensorflow
