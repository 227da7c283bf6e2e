"""A fix to one of the wheel's own modules, with a test. No change is cheaper to swap in."""

from pathlib import Path

from tfpatch.effects.wheel import probe

MODULE = "tensorflow/python/ops/manip_ops.py"
TEST = "tensorflow/python/ops/manip_ops_test.py"
NEW_CASE = "RollTest.testNoShift"

_RETURN = "  return _gen_manip_ops.roll("
_GUARD = "  if shift is None:\n    return input\n"
_CASE = """\
  def testNoShift(self):
    self.assertAllEqual(manip_ops.roll([1, 2], None, 0), [1, 2])

"""


def take_module_from_wheel(project, python):
    """Commit the wheel's own version of the module, as a real tree has it."""
    package = Path(probe.probe(python).package).parent
    project.commit({MODULE: (package / MODULE.removeprefix("tensorflow/")).read_text()})


def fixed_files(project):
    """Return the module and its test as the fix leaves them, by path."""
    old_case = "  def testRoll("
    return {
        MODULE: project.read(MODULE).replace(_RETURN, _GUARD + _RETURN),
        TEST: project.read(TEST).replace(old_case, _CASE + old_case),
    }
