"""Just enough of any outside repository for TensorFlow's own macros to load.

Nothing is downloaded, so nobody knows what a loaded symbol really is. `stand_in` goes by its name.
The result is only ever queried, never built, so it is enough that the graph keeps its edges.
"""

_NATIVE_RULES = [
    "cc_binary",
    "cc_import",
    "cc_library",
    "cc_test",
    "cc_toolchain",
    "cc_toolchain_suite",
    "py_binary",
    "py_library",
    "py_test",
]

# The rules of rules_python take these, and the native rules of the same names refuse them.
_NOT_NATIVE_ATTRIBUTES = ["strict_deps", "lazy_imports", "precompile", "pyi_deps", "pyi_srcs"]
_LABEL_LISTS = ["srcs", "hdrs", "deps", "data"]

def _nothing(*_args, **_kwargs):
    return []

# Starlark has no sets before Bazel 8, so the keys of a dictionary serve as one.
def _make_set(items = None):
    return {item: None for item in items or []}

# Macros and rules.

def _opaque_attributes():
    attributes = {
        "outs": attr.output_list(),
        "src": attr.label(allow_files = True),
    }
    for key in _LABEL_LISTS:
        attributes[key] = attr.label_list(allow_files = True)
    return attributes

_opaque_rule = rule(implementation = _nothing, attrs = _opaque_attributes())

def _any_macro(*_args, **kwargs):
    """Stands for an unknown macro. It keeps the edges of the graph, and drops the rest."""
    if type(kwargs.get("name")) != "string":
        # This is no macro but a helper, and most of those return a list of deps or flags.
        return []

    kept = {}
    for key in _LABEL_LISTS + ["name", "src", "visibility", "testonly"]:
        if kwargs.get(key):
            kept[key] = kwargs[key]
    for key in _LABEL_LISTS:
        if type(kept.get(key)) == "list":
            # A macro may be given a label twice, and a rule may not.
            kept[key] = _make_set(kept[key]).keys()

    outs = []
    if type(kwargs.get("out")) == "string":
        outs.append(kwargs["out"])
    _opaque_rule(outs = outs, **kept)
    return []

def _forward_to_native(kind):
    """Returns a macro that declares the native rule of this kind."""

    def forward(**kwargs):
        attributes = dict(kwargs)
        for key in _NOT_NATIVE_ATTRIBUTES:
            attributes.pop(key, None)
        getattr(native, kind)(**attributes)

    return forward

# Conditions such as if_cuda and if_not_windows. No condition holds.

def _false_branch(*args, **kwargs):
    if len(args) > 1:
        return args[1]
    for key in ("if_false", "otherwise", "no_cuda"):
        if key in kwargs:
            return kwargs[key]
    return []

def _true_branch(*args, **kwargs):
    if args:
        return args[0]
    return kwargs.get("if_true", [])

# The parts of skylib whose results TensorFlow's macros compute with.

def _with_or_dict(conditions):
    """Spreads each key that is a tuple of conditions over keys of their own."""
    branches = {}
    for key, value in conditions.items():
        if type(key) == "tuple":
            for condition in key:
                branches[condition] = value
        else:
            branches[key] = value
    return branches

def _setting_group(name, visibility = None, **_kwargs):
    """Declares a condition that never holds."""
    native.config_setting(name = name, values = {"define": name + "=on"}, visibility = visibility)

def _merged(*dictionaries, **kwargs):
    merged = {}
    for dictionary in dictionaries:
        merged.update(dictionary)
    merged.update(kwargs)
    return merged

def _insert(items, item):
    items[item] = None
    return items

def _difference(first, second):
    return _make_set([item for item in first if item not in second])

def _intersection(first, second):
    return _make_set([item for item in first if item in second])

def _join(*parts):
    return "/".join([part.rstrip("/") for part in parts if part])

def _normalize(path):
    parts = []
    for part in path.split("/"):
        if part == ".." and parts:
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    return "/".join(parts)

def _split_extension(path):
    dot = path.rfind(".")
    start_of_name = path.rfind("/") + 1
    if dot > start_of_name:
        return (path[:dot], path[dot:])
    return (path, "")

_flag = rule(implementation = _nothing, build_setting = config.string(flag = True))

def _declare_flag(name, build_setting_default, visibility = None, **_kwargs):
    """Stands for bool_flag, int_flag and the like. A string can hold any of their values."""
    _flag(name = name, build_setting_default = str(build_setting_default), visibility = visibility)

# The symbols that need real behaviour.
_KNOWN = {
    "CcInfo": CcInfo,
    "PyInfo": PyInfo,
    "ProtoInfo": ProtoInfo,
    "cc_common": cc_common,
    "dicts": struct(add = _merged),
    "paths": struct(
        basename = lambda path: path.rpartition("/")[2],
        dirname = lambda path: path.rpartition("/")[0],
        is_absolute = lambda path: path.startswith("/"),
        join = _join,
        normalize = _normalize,
        relativize = lambda path, start: path.removeprefix(start).lstrip("/"),
        replace_extension = lambda path, extension: _split_extension(path)[0] + extension,
        split_extension = _split_extension,
    ),
    "selects": struct(
        config_setting_group = _setting_group,
        with_or = lambda conditions, no_match_error = "": select(_with_or_dict(conditions)),
        with_or_dict = _with_or_dict,
    ),
    "sets": struct(
        contains = lambda items, item: item in items,
        difference = _difference,
        insert = _insert,
        intersection = _intersection,
        length = len,
        make = _make_set,
        to_list = list,
        union = _merged,
    ),
    "versions": struct(check = _nothing, is_at_least = lambda *_: True),
}

def stand_in(name):
    """Returns the value for a symbol that is loaded from an outside repository.

    Args:
      name: The symbol's name.

    Returns:
      A macro, a provider or a constant.
    """
    if name in _KNOWN:
        return _KNOWN[name]
    if name in _NATIVE_RULES:
        return _forward_to_native(name)
    if name.startswith("if_not_"):
        return _true_branch
    if name.startswith("if_"):
        return _false_branch
    if name.startswith("is_") or name == "use_pywrap_rules":
        return lambda *_: False
    if name.endswith(("_flag", "_setting")) and name.startswith(("bool", "int", "string")):
        return _declare_flag
    if name.endswith("Info"):
        return provider()
    if name.isupper():
        if name.endswith(("SUFFIX", "COLLAB")):
            return ""

        # Other constants are mostly versions, such as Python's, which macros split at the dot.
        return "3.11"
    return _any_macro
