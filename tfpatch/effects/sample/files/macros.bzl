"""The sample's macros. They have the names of TensorFlow's, and the pip wheel does their work."""

load("@tfpatch//:wheel_test.bzl", "wheel_test_info")

def tf_kernel_library(name, prefix = None, srcs = [], hdrs = [], gpu_srcs = [], **kwargs):
    if prefix:
        srcs = srcs + native.glob([prefix + "*.cc"], exclude = ["*test*", "*.cu.cc"])
        hdrs = hdrs + native.glob([prefix + "*.h"], exclude = ["*test*"])
    native.cc_library(name = name, srcs = srcs, hdrs = hdrs, linkstatic = True, alwayslink = True, **kwargs)

def tf_gen_op_libs(op_lib_names, sub_directory = "ops/", deps = [], is_external = True):
    for name in op_lib_names:
        tf_kernel_library(
            name = name + "_op_lib",
            srcs = [sub_directory + name + ".cc"],
            visibility = ["//visibility:public"],
            deps = deps + ["//tensorflow/core:framework"],
        )

def tf_cc_test(**kwargs):
    native.cc_test(**kwargs)

_PythonInfo = provider("What a library brings along.", fields = ["sources", "generated"])
_SourcesInfo = provider("An op library's own files.", fields = ["files"])

_op_sources = aspect(implementation = lambda _, ctx: [_SourcesInfo(files = tuple(ctx.rule.files.srcs))])

def _collect(ctx, sources = [], generated = []):
    deps = [dep[_PythonInfo] for dep in ctx.attr.deps if _PythonInfo in dep]
    return _PythonInfo(
        sources = depset(sources, transitive = [dep.sources for dep in deps]),
        generated = depset(generated, transitive = [dep.generated for dep in deps]),
    )

sample_py_library = rule(
    implementation = lambda ctx: [_collect(ctx, ctx.files.srcs)],
    attrs = {
        "data": attr.label_list(allow_files = True),
        "deps": attr.label_list(),
        "srcs": attr.label_list(allow_files = [".py"]),
        "srcs_version": attr.string(),
        "strict_deps": attr.bool(),
    },
)

_generated_wrapper = rule(
    implementation = lambda ctx: [_collect(ctx, generated = [(ctx.attr.module, ctx.attr.deps[0][_SourcesInfo].files)])],
    attrs = {"deps": attr.label_list(aspects = [_op_sources]), "module": attr.string()},
)

def tf_gen_op_wrapper_private_py(name, deps = [], visibility = ["//visibility:private"]):
    if not name.endswith("_gen"):
        fail("the name of a wrapper rule must end in _gen")
    package = native.package_name().removesuffix("/ops")
    _generated_wrapper(
        name = name,
        module = package.replace("/", ".") + ".ops.gen_" + name[:-4],
        visibility = visibility,
        deps = deps or ["//tensorflow/core:" + name[:-4] + "_op_lib"],
    )

def _test(ctx):
    python = _collect(ctx)
    modules = {file.short_path[:-3].replace("/", "."): file for file in python.sources.to_list()}
    return wheel_test_info(
        ctx,
        main = ctx.files.srcs[0],
        library = ctx.file.library,
        generated = {name: list(files) for name, files in python.generated.to_list()},
        api_defs = ctx.files._api_defs,
        modules = modules,
        public = [],
        runner = ctx.files._runner,
        data = [],
    )

sample_py_test = rule(
    implementation = _test,
    test = True,
    attrs = {
        "deps": attr.label_list(),
        "library": attr.label(allow_single_file = True),
        "main": attr.label(allow_single_file = True),
        "srcs": attr.label_list(allow_files = [".py"]),
        "_api_defs": attr.label(default = "//tensorflow/core/api_def:api_defs"),
        "_runner": attr.label(default = "@tfpatch//:runner"),
    },
)

def python_test(name, srcs, deps, xla_enabled = False, **kwargs):
    library = "//tensorflow/python:ops_with_xla.so" if xla_enabled else "//tensorflow/python:ops.so"
    sample_py_test(name = name, srcs = srcs, library = library, deps = deps, **kwargs)

def _api(ctx):
    python = _collect(ctx)
    inputs = python.sources.to_list() + [file for _, files in python.generated.to_list() for file in files]
    folder = ctx.actions.declare_directory("_api")
    ctx.actions.run_shell(
        command = '"$TFPATCH_PYTHON" "$@"',
        arguments = [file.path for file in [ctx.file._generator, folder] + inputs],
        inputs = [ctx.file._generator] + inputs,
        outputs = [folder],
        use_default_shell_env = True,
    )

    # As in TensorFlow, the target's only output is a copy of the API's root module, with other imports.
    root = ctx.actions.declare_file("__init__.py")
    ctx.actions.run_shell(
        command = "sed 's/from . import/from ._api.v2 import/' $1/v2/v2.py > $2",
        arguments = [folder.path, root.path],
        inputs = [folder],
        outputs = [root],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([root]))]

generate_api = rule(
    implementation = _api,
    attrs = {
        "deps": attr.label_list(),
        "_generator": attr.label(allow_single_file = True, default = "//tensorflow:generate_api.py"),
    },
)
