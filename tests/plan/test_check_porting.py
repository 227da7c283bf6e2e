import pytest

STATUS_HEADER = "tensorflow/core/lib/core/status.h"
OLD_STATUS = "class Status { static Status OK(); };\nStatus Known();\n"
NEW_STATUS = "using Status = absl::Status;\nStatus OkStatus();\nStatus Known();\n"


def porting_findings(project, *, header, code, path="core/kernels/mine.cc"):
    project.commit({STATUS_HEADER: header})
    if path.endswith(".cc"):
        code = f'#include "{STATUS_HEADER}"\n{code}\n'
    folder = project.write_set("mine", files={path: code})
    findings = project.run("check", folder, "--json").json["findings"]
    return [finding for finding in findings if finding["code"] in ("api-break", "unknown-name")]


@pytest.mark.parametrize(
    ("header", "spelling"),
    [(NEW_STATUS, "Status::OK()"), (OLD_STATUS, "OkStatus()"), (OLD_STATUS, "absl::OkStatus()")],
)
def test_a_spelling_that_the_headers_lack_gets_one_for_all_releases(project, header, spelling):
    code = f"Status F() {{\n  return {spelling};\n}}"
    (finding,) = porting_findings(project, header=header, code=code)
    assert (finding["code"], finding["line"], finding["severity"]) == ("api-break", 3, "warning")
    assert "`Status()`" in finding["fix"]


@pytest.mark.parametrize(
    "code",
    [
        "Status F() { return OkStatus(); }  // not Status::OK()",
        "#if OLD\nStatus F() { return Status::OK(); }\n#endif",
        "#if OLD\n#define FINE Status::OK()\n#else\n#define FINE OkStatus()\n#endif\nf(FINE);",
        "Status Mine() { return Known(); }\nStatus F() { return Mine(); }",
        '#include "outside/library.h"\nStatus F() { return FromTheLibrary(); }',
    ],
)
def test_code_that_may_compile_raises_no_alarm(project, code):
    assert not porting_findings(project, header=NEW_STATUS, code=code)


@pytest.mark.parametrize("owner", ["", "ResourceHandle::"])
def test_a_name_that_no_header_has_is_named(project, owner):
    code = f"Status F() {{ return {owner}AddedLater(); }}"
    header = NEW_STATUS + "class ResourceHandle {};\n"
    (finding,) = porting_findings(project, header=header, code=code)
    assert finding["cause"].endswith("has AddedLater")


def test_a_forwarder_to_eigen_that_the_tree_lacks_gets_eigens_own_path(project):
    project.commit({"third_party/eigen3/Eigen/LU": '#include "Eigen/LU"\n'})
    code = '#include "third_party/eigen3/Eigen/LU"\n#include "third_party/eigen3/Eigen/QR"\n'
    folder = project.write_set("mine", files={"core/kernels/mine.cc": code})
    findings = project.run("check", folder, "--json").json["findings"]
    (finding,) = [each for each in findings if each["code"] == "unknown-include"]
    assert (finding["line"], finding["fix"]) == (2, 'Write `#include "Eigen/QR"`.')


def test_a_member_that_a_module_lacks_is_named(project):
    code = "from tensorflow.python.ops import manip_ops\nmanip_ops.roll\nmanip_ops.unroll\n"
    (finding,) = porting_findings(project, header=NEW_STATUS, code=code, path="python/ops/mine.py")
    assert "has no unroll" in finding["cause"]


def test_a_function_that_hides_its_module_is_not_taken_for_that(project):
    files = {
        "tensorflow/mine/__init__.py": "from tensorflow.mine.warp import warp\n",
        "tensorflow/mine/warp.py": "def warp(): pass\n",
    }
    project.commit(files)
    code = "from tensorflow.mine import warp\nwarp.get_concrete_function\n"
    assert not porting_findings(project, header=NEW_STATUS, code=code, path="python/ops/mine.py")
