# Copyright 2026 The tfpatch Authors. SPDX-License-Identifier: Apache-2.0
"""The gradient of XDoNothing."""

from tensorflow.python.framework import ops


@ops.RegisterGradient("XDoNothing")
def _XDoNothingGrad(_, grad):
  return grad
