"""The scopes that are read from a file, in each language."""

from hypothesis import given
from hypothesis import strategies as st
from twin_code import CC, PBTXT, PY

from tfpatch.ground.text.placement import outlines


def titles(path, source):
    root = outlines.outline(path, source.encode())
    return [scope.title for scope in root.descendants()]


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
    assert titles(CC, source) == [
        "Pool<CPU,T>",
        "Pool<CPU,T>.Pool",
        "Pool<CPU,T>.operator()",
        "#define REGISTER",
        "Pool<T>::Run",
        "TEST_F(PoolTest,Empty)",
        "kSizes",
    ]


def test_the_scopes_of_python():
    source = (
        "class A:\n"
        '  """\ndef in_a_docstring():\n"""\n'
        "  @wraps(\n1)\n"
        "  def f(self):\n"
        '    print "Python 2"\n'
        "x = 1\n"
    )
    assert titles(PY, source) == ["A", "A.f"]


def test_in_starlark_a_call_with_a_name_is_a_scope():
    source = 'def repos():\n    archive(\n        name = "zlib",\n    )\n'
    assert titles("workspace2.bzl", source) == ["repos", "repos.zlib"]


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
ANY_TEXT = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@given(source=ANY_TEXT, path=st.sampled_from([CC, PY, PBTXT]))
def test_any_text_has_scopes_that_nest(source, path):
    outlines.name_in_heading(path, source.encode())  # no heading is an error either
    for scope in outlines.outline(path, source.encode()).descendants():
        assert scope.parent.start <= scope.start <= scope.opening < scope.end <= scope.parent.end
