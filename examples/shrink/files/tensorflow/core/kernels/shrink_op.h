#ifndef TENSORFLOW_CORE_KERNELS_SHRINK_OP_H_
#define TENSORFLOW_CORE_KERNELS_SHRINK_OP_H_

namespace tensorflow {
namespace functor {

// The result for one element. A NaN fails both comparisons, and gives zero.
template <typename T>
T Shrunk(T x, T threshold, T bias) {
  if (x > threshold) return x - bias;
  if (x < -threshold) return x + bias;
  return T(0);
}

}  // namespace functor
}  // namespace tensorflow

#endif  // TENSORFLOW_CORE_KERNELS_SHRINK_OP_H_
