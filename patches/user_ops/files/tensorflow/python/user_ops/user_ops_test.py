# Copyright 2026 The tfpatch Authors. SPDX-License-Identifier: Apache-2.0
"""Tests for user ops."""

import numpy as np
import tensorflow.compat.v1 as tf

from tensorflow.python.platform import test


class XZeroOutTest(test.TestCase):

  def testReturnsZeros(self):
    zeroed = self.evaluate(tf.user_ops.x_zero_out([[1, 2], [3, 4]]))
    self.assertEqual(zeroed.dtype, np.int32)
    self.assertAllEqual(zeroed, [[0, 0], [0, 0]])

  def testEmpty(self):
    zeroed = tf.user_ops.x_zero_out(np.ones([0, 3], np.int32))
    self.assertEqual(self.evaluate(zeroed).shape, (0, 3))

  def testShapeInference(self):
    with tf.Graph().as_default():
      zeroed = tf.user_ops.x_zero_out(tf.placeholder(tf.int32, [None, 3]))
      self.assertEqual(zeroed.shape.as_list(), [None, 3])


if __name__ == "__main__":
  test.main()
