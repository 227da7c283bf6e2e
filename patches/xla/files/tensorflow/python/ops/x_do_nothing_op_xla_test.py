# Copyright 2026 The tfpatch Authors. SPDX-License-Identifier: Apache-2.0
"""Tests that XLA compiles XDoNothing."""

import tensorflow as tf

from tensorflow.python.platform import test


def _compiled(function):
  """Returns `function` compiled by XLA, which fails on an op it lacks."""
  try:
    return tf.function(function, jit_compile=True)
  except TypeError:  # TensorFlow before 2.5
    return tf.function(lambda x: tf.xla.experimental.compile(function, [x])[0])


class XDoNothingXlaTest(test.TestCase):

  def testCompiles(self):
    function = _compiled(lambda x: tf.xx_do_nothing(x + 1.0) * 2.0)
    y = function(tf.constant([1.0, -2.5]))
    self.assertAllEqual(self.evaluate(y), [4.0, -3.0])


if __name__ == "__main__":
  test.main()
