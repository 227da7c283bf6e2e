"""Tests for Shrink."""

import numpy as np
import tensorflow as tf

from tensorflow.python.platform import test


class ShrinkTest(test.TestCase):

  def testValues(self):
    for dtype in (tf.float16, tf.float32, tf.float64):
      x = tf.constant([-3, -1, 0, 0.5, 2], dtype)
      self.assertAllEqual(tf.shrink(x, 1, bias=0.5), [-2.5, 0, 0, 0, 1.5])

  def testEveryShardIsComputed(self):
    x = np.linspace(-2, 2, 100001)
    self.assertAllEqual(tf.shrink(x, 1), np.where(abs(x) > 1, x, 0))

  def testGraphAgreesWithEager(self):
    x = tf.constant([[-3.0, 0.5], [1.0, 2.0]])
    self.assertAllEqual(tf.function(tf.shrink)(x, 1.0), tf.shrink(x, 1.0))

  def testShapeInference(self):
    with tf.Graph().as_default():
      x = tf.compat.v1.placeholder(tf.float32, [None, 3])
      self.assertEqual(tf.shrink(x, 1).shape.as_list(), [None, 3])

  def testBadThresholds(self):
    with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "negative"):
      self.evaluate(tf.shrink([1.0], -1))
    with self.assertRaises((tf.errors.InvalidArgumentError, ValueError)):
      self.evaluate(tf.shrink([1.0], [1, 2]))

  def testGradient(self):
    x = tf.constant([-3, -0.5, 0.25, 2], tf.float64)
    with self.cached_session():
      computed, numerical = tf.compat.v2.test.compute_gradient(
          lambda x: tf.shrink(x, 1, bias=0.5), [x])
    self.assertAllClose(computed, numerical)


if __name__ == "__main__":
  test.main()
