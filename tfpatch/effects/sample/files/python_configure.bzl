"""A repository that, like TensorFlow's, needs configure.py's answers in order to exist."""

def _implementation(ctx):
    if not ctx.os.environ.get("PYTHON_BIN_PATH"):
        fail("PYTHON_BIN_PATH is not set. Run configure.py.")
    ctx.file("BUILD")
    ctx.file("version.bzl", 'PYTHON_VERSION = "%s"\n' % ctx.os.environ.get("TF_PYTHON_VERSION", ""))

python_configure = repository_rule(
    implementation = _implementation,
    environ = ["PYTHON_BIN_PATH", "TF_PYTHON_VERSION"],
)
