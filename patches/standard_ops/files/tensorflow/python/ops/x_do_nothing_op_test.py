# Copyright 2026 The tfpatch Authors. SPDX-License-Identifier: Apache-2.0
"""Tests for XDoNothing."""

import numpy as np
import tensorflow as tf

from tensorflow.python.platform import test


class XDoNothingTest(test.TestCase):

  def testReturnsItsInput(self):
    x = np.array([[1.5, -2.0], [0.0, np.inf]], np.float32)
    self.assertAllEqual(self.evaluate(tf.xx_do_nothing(x)), x)
    self.assertAllEqual(self.evaluate(tf.function(tf.xx_do_nothing)(x)), x)

  def testRawOp(self):
    self.assertAllEqual(self.evaluate(tf.raw_ops.XDoNothing(x=[3.0])), [3.0])

  def testShapeInference(self):
    with tf.Graph().as_default():
      y = tf.xx_do_nothing(tf.compat.v1.placeholder(tf.float32, [None, 3]))
      self.assertEqual(y.shape.as_list(), [None, 3])

  def testGradient(self):
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
      tape.watch(x)
      y = 3.0 * tf.xx_do_nothing(x)
    self.assertAllEqual(self.evaluate(tape.gradient(y, x)), [3.0, 3.0])
    with self.cached_session():
      computed, numerical = tf.compat.v2.test.compute_gradient(
          lambda x: 3.0 * tf.xx_do_nothing(x), [x])
    self.assertAllClose(computed, numerical, atol=1e-2)


if __name__ == "__main__":
  test.main()
