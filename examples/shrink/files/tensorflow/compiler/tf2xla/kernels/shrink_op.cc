// xla_builder.h moves between releases. xla_op_kernel.h includes the right one.
#include "tensorflow/compiler/tf2xla/xla_helpers.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {
namespace {

// Compiled code cannot raise an error, so a negative threshold goes unnoticed.
class ShrinkOp : public XlaOpKernel {
 public:
  explicit ShrinkOp(OpKernelConstruction* ctx) : XlaOpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("bias", &bias_));
  }

  void Compile(XlaOpKernelContext* ctx) override {
    OP_REQUIRES(ctx, TensorShapeUtils::IsScalar(ctx->InputShape(1)),
                errors::InvalidArgument("threshold must be a scalar"));
    const xla::XlaOp x = ctx->Input(0);
    const xla::XlaOp threshold = ctx->Input(1);
    const xla::XlaOp bias =
        XlaHelpers::FloatLiteral(ctx->builder(), input_type(0), bias_);
    const xla::XlaOp zeros =
        xla::Broadcast(XlaHelpers::Zero(ctx->builder(), input_type(0)),
                       ctx->InputShape(0).dim_sizes());
    const xla::XlaOp low = xla::Select(xla::Lt(x, -threshold), x + bias, zeros);
    ctx->SetOutput(0, xla::Select(xla::Gt(x, threshold), x - bias, low));
  }

 private:
  float bias_;
};

REGISTER_XLA_OP(Name("Shrink"), ShrinkOp);

}  // namespace
}  // namespace tensorflow
