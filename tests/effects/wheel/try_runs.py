"""What the tests of `try` and `package` share: the bundled sets' files, and reading a report."""

OLD = "1.15.5"  # its headers compile fastest
NEW = "2.16.1"

USER_OP = "tensorflow/core/user_ops/x_zero_out_op.cc"
USER_TEST = "tensorflow/python/user_ops/user_ops_test.py"
OP_TEST = "tensorflow/python/ops/x_do_nothing_op_test.py"
XLA_TEST = "tensorflow/python/ops/x_do_nothing_op_xla_test.py"
# The statement of USER_OP that does its work.
ZEROING = "zeroed->flat<int32_t>().setZero();"


def run_try(project, *arguments, wheel=OLD, status=0):
    """Run `try` on one wheel, and return its report."""
    result = project.run("try", *arguments, "--wheel", wheel, "--json", status=status)
    (report,) = result.json["runs"]
    return report


def results_of_tests(report):
    """Return the result of each test in a report, by its label."""
    results = {}
    for target in report["targets"]:
        if target["is_test"]:
            results[target["label"]] = target["result"]
    return results
