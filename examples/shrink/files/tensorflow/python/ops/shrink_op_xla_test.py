"""Tests that XLA compiles Shrink."""

import tensorflow as tf

from tensorflow.python.platform import test


def _run(x):
  return tf.shrink(x, 1, bias=0.5)


class ShrinkXlaTest(test.TestCase):

  def testCompiledAgreesWithEager(self):
    try:
      compiled = tf.function(_run, jit_compile=True)
    except TypeError:  # TensorFlow before 2.5
      compiled = tf.function(lambda x: tf.xla.experimental.compile(_run, [x])[0])
    for dtype in (tf.float16, tf.float32, tf.float64):
      x = tf.constant([[-3, -1, 0], [0.5, 1, 2]], dtype)
      self.assertAllEqual(compiled(x), _run(x))


if __name__ == "__main__":
  test.main()
