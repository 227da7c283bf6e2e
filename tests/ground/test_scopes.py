"""A hunk stays in its function, class, block or rule, and "already upstream" needs proof there."""

import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenario import KERNELS_BUILD, NOTES, numbered, similar_rules
from tfpatch.ground.text.placement import outlines

CC, PY, PBTXT = "tensorflow/pool.cc", "tensorflow/pool.py", "tensorflow/pool.pbtxt"
CHECK = "  CHECK(n > 0);\n"


def function(name, extra=""):
    head = f"void {name}(Ctx* c) {{\n  int h = c->h();\n  int w = c->w();\n  int n = h * w;\n"
    return f"{head}{extra}  Reserve(n);\n  Write(n);\n  Finish(c);\n}}\n\n"


def kernel(name, extra=""):
    return f"class {name} : public OpKernel {{\n  {function('Compute', extra)}}};\n\n"


def layer(name, extra=""):
    head = f"class {name}:\n  def call(self):\n    h = 1\n    w = 2\n    n = 3\n"
    return f"{head}{extra and '    CHECK(n)' + chr(10)}    reserve(n)\n    write(n)\n    finish()\n\n\n"


def registration(name, extra=""):
    head = f'REGISTER_OP("{name}")\n  .Input("h: T")\n  .Input("w: T")\n  .Input("n: T")\n'
    return f'{head}{extra and "  .CHECK()" + chr(10)}  .Output("y: T")\n  .Attr("T: type")\n  .Doc("");\n\n'


def block(name, extra=""):
    head = f'op {{\n  name: "{name}"\n  h: 1\n  w: 2\n  n: 3\n'
    return f"{head}{extra and '  CHECK: true' + chr(10)}  x: 4\n  y: 5\n  z: 6\n}}\n"


FAMILIES = pytest.mark.parametrize(
    ("path", "make"),
    [(CC, function), (CC, kernel), (CC, registration), (PY, layer), (PBTXT, block)],
    ids=["function", "method", "registration", "python", "text-proto"],
)


@pytest.fixture
def carry(project):
    """Apply the change from `old` to `new` to `current`. Gives the run and the file."""

    def run(path, old, new, current, *options, known="blob", status=0):
        project.commit({path: old})
        diff = project.diff_for({path: new}, ids=known == "blob")
        if known == "nothing":
            diff = re.sub(r"(?m)^(@@ .* @@).*", r"\1", diff)
        project.at(project.root.parent).write("fix.patch", diff)
        project.commit({path: current})
        result = project.run("apply", "--no-check", "fix.patch", *options, status=status)
        return result.err, project.read(path)

    return run


def names(path, source):
    return [scope.title for scope in outlines.outline(path, source.encode()).descendants()]


def test_the_scopes_of_cpp():
    source = """
        namespace a { namespace {
        // A brace in a comment: {
        template <typename T, int N = 2>
        struct Pool<CPU, T> final : Base<T> {
         public:
          explicit Pool(Ctx* c) : size_{1}, name_("}") {
          }
          void operator()(int n) const {
            auto f = [&]() { return R"x(})x"; };
          }
        };
        }  // namespace
        TF_CALL_half(REGISTER) TF_CALL_float(REGISTER)
        #define REGISTER(T) \\
          class Hidden {};
        #if GPU
        Status Pool<T>::Run(int a) TF_LOCKS_EXCLUDED(mu_) {
        #else
        Status Pool<T>::Run() {
        #endif
        }
        TEST_F(PoolTest, Empty) {
        }
        const int kSizes[] = {
          1, 2};
        }
    """
    assert names(CC, source) == [
        "Pool<CPU,T>",
        "Pool<CPU,T>.Pool",
        "Pool<CPU,T>.operator()",
        "#define REGISTER",
        "Pool<T>::Run",
        "TEST_F(PoolTest,Empty)",
        "kSizes",
    ]


def test_the_scopes_of_python_and_starlark():
    source = (
        'class A:\n  """\ndef no():\n"""\n  @wraps(\n1)\n  def f(self):\n    print "py2"\nx = 1\n'
    )
    assert names(PY, source) == ["A", "A.f"]
    workspace = 'def repos():\n    archive(\n        name = "zlib",\n    )\n'
    assert names("workspace2.bzl", workspace) == ["repos", "repos.zlib"]


PIECES = [
    *"{}()<>;:=\n\"'#@\\",
    "\n  ",
    " f",
    " F_G",
    "class ",
    "def ",
    "operator",
    "::",
    "#if\n",
    "#else\n",
]


@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from([CC, PY, PBTXT])
)
def test_any_text_has_scopes_that_nest(source, path):
    outlines.name_in_heading(path, source.encode())
    for scope in outlines.outline(path, source.encode()).descendants():
        assert scope.parent.start <= scope.start <= scope.opening < scope.end <= scope.parent.end


@FAMILIES
def test_a_hunk_never_goes_to_a_twin(carry, path, make):
    old, new = make("Avg") + make("Max"), make("Avg") + make("Max", CHECK)
    said, result = carry(path, old, new, make("Avg"), "--nearest", "--fuzz", "2", status=1)
    assert re.search("Max.*, which the patch edits, is gone", said)
    assert result == make("Avg")


@FAMILIES
def test_a_hunk_follows_its_scope_past_twins(carry, path, make):
    old, new = make("Avg") + make("Max"), make("Avg") + make("Max", CHECK)
    _, result = carry(path, old, new, make("Max") + make("Min") + make("Avg"))
    assert result == make("Max", CHECK) + make("Min") + make("Avg")


def test_a_plain_renaming_is_followed(carry):
    said, result = carry(CC, function("Max"), function("Max", CHECK), function("Maximum"))
    assert "followed Max to Maximum" in said
    assert result == function("Maximum", CHECK)


def test_among_twins_no_renaming_is_plain(carry):
    avg = function("Avg")
    carry(CC, avg + function("Max"), avg + function("Max", CHECK), avg + function("Min"), status=1)


def test_overloads_are_told_apart(carry):
    def overload(kind, extra=""):
        return function("Max", extra).replace("Ctx", kind)

    old, new = overload("Cpu") + overload("Gpu"), overload("Cpu") + overload("Gpu", CHECK)
    assert carry(CC, old, new, overload("Gpu") + overload("Cpu"))[1] == overload(
        "Gpu", CHECK
    ) + overload("Cpu")


def test_a_last_statement_stays_with_its_function(carry):
    first, second = "def f():\n  a()\n", "\n\ndef g():\n  a()\n"
    inserted = "\n\ndef h():\n  a()\n"
    _, result = carry(PY, first + second, first + "  b()\n" + second, first + inserted + second)
    assert result == first + "  b()\n" + inserted + second


def test_a_function_that_both_sides_add_is_not_defined_twice(carry):
    old = function("Avg") + function("Sum") + "// The end.\n"
    said, _ = carry(CC, old, function("Max") + old, old + function("Max", CHECK), status=1)
    assert "the tree has its own Max" in said


def test_an_edit_beside_one_of_upstreams_still_merges(carry):
    current = function("Max").replace("Reserve(n)", "Reserve(n, 0)")
    _, result = carry(CC, function("Max"), function("Max", CHECK), current)
    assert result == function("Max", CHECK).replace("Reserve(n)", "Reserve(n, 0)")


@pytest.mark.parametrize(
    ("path", "make"), [(CC, function), (CC, kernel), (CC, registration), (PY, layer)]
)
def test_with_no_old_file_the_header_must_agree(carry, path, make):
    said, _ = carry(path, make("Max"), make("Max", CHECK), make("Avg"), known="heading", status=1)
    assert re.search("matches only in .*Avg.*, but its header names `.*Max", said)


def test_the_header_chooses_among_twins_whatever_their_parameters(carry):
    current = (function("Avg") + function("Max")).replace("Ctx*", "const Ctx*")
    _, result = carry(CC, function("Max"), function("Max", CHECK), current, known="heading")
    assert result == (function("Avg") + function("Max", CHECK)).replace("Ctx*", "const Ctx*")


def test_a_header_that_names_the_function_before_the_hunk_is_no_obstacle(carry):
    first = function("Max").replace("{\n", "{\n  First();\n")
    old, new = function("Avg") + function("Max"), function("Avg") + first
    assert (
        carry(CC, old, new, function("Min") + function("Max"), known="heading")[1]
        == function("Min") + first
    )


KNOWN = pytest.mark.parametrize("known", ["blob", "heading", "nothing"])


@KNOWN
def test_a_line_that_only_a_twin_has_is_not_upstream(carry, known):
    avg = function("Avg", CHECK)
    current = avg + function("Max").replace("Write(n)", "Write(n, 0)")
    said, result = carry(
        CC, avg + function("Max"), avg + function("Max", CHECK), current, known=known, status=(0, 1)
    )
    assert "already upstream" not in said
    assert result.count(CHECK) == (2 if known == "blob" else 1)


@KNOWN
def test_a_twins_line_does_not_override_a_clean_match(carry, known):
    avg = function("Avg", CHECK)
    old, new = avg + function("Max"), avg + function("Max", CHECK)
    assert carry(CC, old, new, "// Moved.\n" + old, known=known)[1] == "// Moved.\n" + new


@KNOWN
@pytest.mark.parametrize(
    "now",
    [function("Max", "  Unsafe(c);\n"), function("Max").replace("}\n", "  UnsafeV2(c);\n}\n")],
    ids=["reworded", "moved"],
)
def test_a_removed_line_that_lives_on_is_not_upstream(carry, known, now):
    avg = function("Avg")
    carry(
        CC,
        avg + function("Max", "  Unsafe();\n"),
        avg + function("Max"),
        avg + now,
        known=known,
        status=1,
    )


@KNOWN
def test_a_removed_line_that_has_moved_and_keeps_only_some_words_is_not_upstream(carry, known):
    now = function("Max").replace("}\n", "  const int rank = indices.dims(1);\n}\n")
    old = function("Max", "  const int rank = shape.dims(0);\n")
    carry(CC, old, function("Max"), now, known=known, status=1)


@KNOWN
def test_a_removal_that_upstream_made_too_is_upstream(carry, known):
    said, _ = carry(
        CC, function("Max", CHECK), function("Max"), "// Moved.\n" + function("Max"), known=known
    )
    assert "it is already upstream" in said


@KNOWN
def test_a_skipped_hunk_is_named_when_others_apply(carry, known):
    old = numbered(30)
    theirs = old.replace("\n5\n", "\nfive\n")
    both = theirs.replace("\n25\n", "\nlast\n")
    said, result = carry(NOTES, old, both, "0\n" + theirs, known=known)
    assert result == "0\n" + both
    assert re.findall(r"the hunk on line (\d+) of the patch is already upstream", said) == [
        "5" if known == "blob" else "4"
    ]


def test_a_skipped_hunk_of_a_build_file_is_named(carry):
    theirs = similar_rules("a", "b", extra="a")
    both = similar_rules("a", extra="a") + "\n" + similar_rules("b", extra="b")
    said, result = carry(KERNELS_BUILD, similar_rules("a", "b"), both, theirs)
    assert result == both
    assert re.findall(r"the hunk on line (\d+) of the patch is already upstream", said) == ["5"]


@pytest.mark.parametrize("label", ["@other//new:dep", "//new:dep_lib"])
def test_a_dep_that_was_only_relabelled_is_not_gone(carry, label):
    current = similar_rules("a").replace('":x",', f'"{label}",\n        ":x",')
    said, _ = carry(
        KERNELS_BUILD, similar_rules("a", extra="a"), similar_rules("a"), current, status=1
    )
    assert f"may live on as '{label}'" in said


def test_a_dep_that_went_to_a_rule_that_was_split_off_is_not_gone(carry):
    current = similar_rules("a").replace('":z"', '":part"') + similar_rules("part", extra="part")
    said, _ = carry(
        KERNELS_BUILD, similar_rules("a", extra="a"), similar_rules("a"), current, status=1
    )
    assert "may live on as ':part'" in said


def test_a_dep_that_upstream_removed_beside_other_changes_is_gone(carry):
    current = similar_rules("a").replace('":z"', '"//new:other"')
    said, _ = carry(KERNELS_BUILD, similar_rules("a", extra="a"), similar_rules("a"), current)
    assert "it is already upstream" in said


def test_a_rule_that_upstream_added_elsewhere_in_a_repositorys_build_file_is_upstream(carry):
    current = similar_rules("c", "a", "b")
    said, result = carry(
        "third_party/x.BUILD", similar_rules("a", "b"), similar_rules("a", "b", "c"), current
    )
    assert ("it is already upstream" in said, result) == (True, current)


def test_with_no_old_file_a_rule_is_not_added_twice(carry):
    current = similar_rules("c", "a", "b")
    old, new = similar_rules("a", "b"), similar_rules("a", "b", "c")
    said, _ = carry("third_party/x.BUILD", old, new, current, known="nothing", status=1)
    assert "adds the rule c, and the tree has one" in said


def test_a_rule_that_ends_like_the_one_above_it_is_found_upstream(carry):
    old, new = similar_rules("a", "c"), similar_rules("a", "b", "c")
    said, _ = carry(KERNELS_BUILD, old, new, "# Moved.\n" * 20 + new, known="nothing")
    assert "it is already upstream" in said


def test_a_rule_that_was_only_renamed_is_not_gone(carry):
    said, _ = carry(
        KERNELS_BUILD,
        similar_rules("a", "b"),
        similar_rules("a"),
        similar_rules("a", "c"),
        status=1,
    )
    assert "the rule b, which the patch removes, may live on as the rule c" in said


def test_a_file_that_only_moved_is_not_deleted_already(project):
    project.commit({NOTES: numbered(9)})
    (project.root / NOTES).unlink()
    project.at(project.root.parent).write("fix.patch", project.git("diff"))
    project.commit({"third_party/notes.txt": numbered(9)})
    assert "third_party/notes.txt" in project.run("apply", "fix.patch", status=1).err


@KNOWN
def test_a_patch_on_its_own_file_reads_no_scopes(project, known):
    project.commit({CC: function("Max")})
    diff = project.diff_for({CC: function("Max", CHECK)}, ids=known == "blob")
    project.at(project.root.parent).write("fix.patch", diff)
    outlines.outline.cache_clear()
    project.run("diff", "fix.patch")
    assert outlines.outline.cache_info().misses == 0


@pytest.mark.parametrize(
    ("make", "meant", "twin"),
    [
        (function, "MaxPool", "AvgPool"),
        (function, "Launch<GPUDevice>", "Launch<CPUDevice>"),
        (function, "operator<", "operator>"),
        (registration, "SigmoidGrad", "Sigmoid"),
    ],
)
def test_a_twin_that_came_as_the_function_went_is_no_renaming(carry, make, meant, twin):
    said, _ = carry(CC, make(meant), make(meant, CHECK), make(twin), status=1)
    assert "is gone" in said


def under(condition, code):
    return f"#if {condition}\n{code}#endif\n"


@pytest.mark.parametrize(
    ("path", "make"),
    [
        (CC, lambda key, extra="": under(key, function("Max", extra))),
        (PY, lambda key, extra="": f"@register({key})\n" + layer("_", extra)),
        (PY, lambda key, extra="": f"if {key}:\n" + textwrap.indent(layer("Max", extra), "  ")),
    ],
    ids=["#if", "decorator", "if"],
)
def test_namesakes_are_told_apart_by_what_they_are_under(carry, path, make):
    old, new = make("CUDA") + make("ROCM"), make("CUDA") + make("ROCM", CHECK)
    _, result = carry(path, old, new, make("ROCM") + make("TPU") + make("CUDA"))
    assert result == make("ROCM", CHECK) + make("TPU") + make("CUDA")


def in_branches(*branches):
    """One function, with the same statements under each condition."""
    steps = "  A();\n  B();\n  C();\n{}  D();\n  E();\n  F();\n"
    body = "".join(under(condition, steps.format(extra)) for condition, extra in branches)
    return f"void Max() {{\n{body}}}\n"


@pytest.mark.parametrize("in_twin", ["", CHECK], ids=["applied", "upstream"])
def test_a_hunk_does_not_go_to_another_branch_of_its_function(carry, in_twin):
    old, new = in_branches(("CUDA", ""), ("ROCM", "")), in_branches(("CUDA", CHECK), ("ROCM", ""))
    carry(CC, old, new, in_branches(("ROCM", in_twin), ("CUDA", "")), status=1)


def test_a_branch_whose_condition_was_widened_is_the_same(carry):
    both = ("CUDA || ROCM", "")
    old, new = in_branches(("CUDA", ""), both), in_branches(("CUDA", CHECK), both)
    _, result = carry(CC, old, new, in_branches(both, both))
    assert result == in_branches(("CUDA || ROCM", CHECK), both)


@pytest.mark.parametrize(
    ("added", "current"),
    [("    fix()\n", "    b(1)\n  else:\n    z()\n  c()\n"), ("  fix()\n", "    b()\n    c()\n")],
    ids=["else", "longer block"],
)
def test_added_lines_do_not_change_blocks(carry, added, current):
    top = "def f():\n  if a:\n"
    carry(PY, f"{top}    b()\n  c()\n", f"{top}    b()\n{added}  c()\n", top + current, status=1)


@pytest.mark.parametrize(
    ("parameters", "has", "status"),
    [("Gpu* c", "", 1), ("Gpu* c", CHECK, 1), ("const Ctx* c, bool fast", "", 0)],
)
def test_a_header_tells_an_overload_from_new_parameters(carry, parameters, has, status):
    current = function("Max", has).replace("Ctx* c", parameters)
    carry(CC, function("Max"), function("Max", CHECK), current, known="header", status=status)


@pytest.mark.parametrize(
    ("index", "above", "status"),
    [(False, 0, 0), (False, 9, 1), (True, 1, 1)],
    ids=["same file", "outside the function", "another version"],
)
def test_a_hunk_with_no_context_and_no_old_file(project, index, above, status):
    project.commit({CC: "// note\n" * above + function("Max")})
    head = f"diff --git a/{CC} b/{CC}\n" + "index 1234567..2345678 100644\n" * index
    hunk = f"--- a/{CC}\n+++ b/{CC}\n@@ -4,0 +5 @@ void Max(Ctx* c) {{\n+{CHECK}"
    project.at(project.root.parent).write("fix.patch", head + hunk)
    said = project.run("apply", "--no-check", "fix.patch", status=status).err
    assert ("by its line number alone" in said) == (status == 0)


@pytest.mark.parametrize(
    ("suffix", "opening"),
    [
        ("td", "def {} : Op"),
        ("mlir", "func.func @{}()"),
        ("go", "func (s *Scope) {}()"),
        ("sh", "{}()"),
    ],
)
def test_definitions_at_the_margin_are_scopes(carry, suffix, opening):
    def make(name, extra=""):
        return function(name, extra).replace(f"void {name}(Ctx* c)", opening.format(name))

    old, new = make("Avg") + make("Max"), make("Avg") + make("Max", CHECK)
    _, result = carry(f"tensorflow/pool.{suffix}", old, new, make("Max") + make("Min"))
    assert result == make("Max", CHECK) + make("Min")


def test_a_new_overload_does_not_stand_for_one_that_is_gone(carry):
    def overload(kind, extra=""):
        return function("Max", extra).replace("Ctx", kind)

    cpu = overload("Cpu")
    old, new = cpu + overload("Gpu"), cpu + overload("Gpu", CHECK)
    carry(CC, old, new, cpu + overload("Tpu"), status=1)


def test_a_removed_line_that_went_to_a_helper_is_not_gone(carry):
    calling = function("Max").replace("  int h", "  Validate(c);\n  int h")
    current = f"void Validate(Ctx* c) {{\n{CHECK}}}\n\n{calling}"
    said, _ = carry(CC, function("Max", CHECK), function("Max"), current, status=1)
    assert "may live on as `CHECK(n > 0);`" in said


@pytest.mark.parametrize(("there", "status"), [(numbered(10), 0), ("unrelated\n", 1)])
def test_a_renaming_is_upstream_only_if_the_new_name_has_that_file(project, there, status):
    project.commit({NOTES: numbered(9)})
    project.git("tag", "old")
    project.git("mv", NOTES, "tensorflow/renamed.txt")
    project.at(project.root.parent).write("fix.patch", project.git("diff", "--cached"))
    project.commit({"tensorflow/renamed.txt": there})
    said = project.run("apply", "--no-check", "fix.patch", "--base", "old", status=status).err
    assert ("the tree has another file there" if status else "already upstream") in said
