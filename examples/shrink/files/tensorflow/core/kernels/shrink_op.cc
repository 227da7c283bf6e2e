#include "tensorflow/core/kernels/shrink_op.h"

#include <cstdint>

#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/register_types.h"
#include "tensorflow/core/util/work_sharder.h"

namespace tensorflow {

template <typename T>
class ShrinkOp : public OpKernel {
 public:
  explicit ShrinkOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("bias", &bias_));
  }

  void Compute(OpKernelContext* context) override {
    const Tensor& x = context->input(0);
    const Tensor& given = context->input(1);
    OP_REQUIRES(context, TensorShapeUtils::IsScalar(given.shape()),
                errors::InvalidArgument("threshold must be a scalar, not ",
                                        given.shape().DebugString()));
    const T threshold = given.scalar<T>()();
    OP_REQUIRES(context, threshold >= T(0),
                errors::InvalidArgument("threshold must not be negative"));

    Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, x.shape(), &y));
    const auto in = x.flat<T>();
    auto out = y->flat<T>();
    const T bias = static_cast<T>(bias_);
    const auto* threads = context->device()->tensorflow_cpu_worker_threads();
    Shard(threads->num_threads, threads->workers, in.size(), kCyclesPerElement,
          [&](int64_t start, int64_t end) {
            for (int64_t i = start; i < end; ++i) {
              out(i) = functor::Shrunk(in(i), threshold, bias);
            }
          });
  }

 private:
  static constexpr int kCyclesPerElement = 5;
  float bias_;
};

#define REGISTER_CPU(T)                                         \
  REGISTER_KERNEL_BUILDER(                                      \
      Name("Shrink").Device(DEVICE_CPU).TypeConstraint<T>("T"), \
      ShrinkOp<T>);
TF_CALL_half(REGISTER_CPU);
TF_CALL_float(REGISTER_CPU);
TF_CALL_double(REGISTER_CPU);
#undef REGISTER_CPU

}  // namespace tensorflow
