#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tensorflow {

REGISTER_OP("Shrink")
    .Input("x: T")
    .Input("threshold: T")
    .Output("y: T")
    .Attr("T: {half, float, double}")
    .Attr("bias: float = 0.0")
    .SetShapeFn([](shape_inference::InferenceContext* c) {
      shape_inference::ShapeHandle threshold;
      TF_RETURN_IF_ERROR(c->WithRank(c->input(1), 0, &threshold));
      return shape_inference::UnchangedShape(c);
    });

}  // namespace tensorflow
