"""Just enough of any outside repository for TensorFlow's own macros to load. A symbol's name says what it is."""

_NATIVE_RULES = ["cc_binary", "cc_import", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite", "py_binary", "py_library", "py_test"]
_NOT_NATIVE_ATTRIBUTES = ["strict_deps", "lazy_imports", "precompile", "pyi_deps", "pyi_srcs"]
_LABEL_LISTS = ["srcs", "hdrs", "deps", "data"]

def _nothing(*_args, **_kwargs):
    return []

_opaque = rule(implementation = _nothing, attrs = {key: attr.label_list(allow_files = True) for key in _LABEL_LISTS} | {
    "outs": attr.output_list(),
    "src": attr.label(allow_files = True),
})

def _macro(*_args, **kwargs):
    """Keeps the edges of the graph, and drops the rest."""
    if type(kwargs.get("name")) != "string":
        return []
    kept = {key: kwargs[key] for key in _LABEL_LISTS + ["name", "src", "visibility", "testonly"] if kwargs.get(key)}
    for key in _LABEL_LISTS:
        if type(kept.get(key)) == "list":
            kept[key] = {item: None for item in kept[key]}.keys()
    _opaque(outs = [kwargs["out"]] if type(kwargs.get("out")) == "string" else [], **kept)
    return []

def _forward(kind):
    def forward(**kwargs):
        getattr(native, kind)(**{key: kwargs[key] for key in kwargs if key not in _NOT_NATIVE_ATTRIBUTES})

    return forward

def _false_branch(*args, **kwargs):
    return args[1] if len(args) > 1 else kwargs.get("if_false", kwargs.get("otherwise", kwargs.get("no_cuda", [])))

def _true_branch(*args, **kwargs):
    return args[0] if args else kwargs.get("if_true", [])

def _with_or_dict(conditions):
    return {one: value for key, value in conditions.items() for one in (key if type(key) == "tuple" else [key])}

def _setting_group(name, visibility = None, **_kwargs):
    native.config_setting(name = name, values = {"define": name + "=on"}, visibility = visibility)

def _merged(*dictionaries, **kwargs):
    return {key: value for one in dictionaries + (kwargs,) for key, value in one.items()}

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
    return (path[:dot], path[dot:]) if dot > path.rfind("/") + 1 else (path, "")

def _make_set(items = None):
    return {item: None for item in items or []}

_flag = rule(implementation = _nothing, build_setting = config.string(flag = True))

def _declare_flag(name, build_setting_default, visibility = None, **_kwargs):
    _flag(name = name, build_setting_default = str(build_setting_default), visibility = visibility)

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
        join = lambda *parts: "/".join([part.rstrip("/") for part in parts if part]),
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
        difference = lambda first, second: {item: None for item in first if item not in second},
        insert = lambda items, item: items.update({item: None}) or items,
        intersection = lambda first, second: {item: None for item in first if item in second},
        length = len,
        make = _make_set,
        to_list = list,
        union = _merged,
    ),
    "versions": struct(check = _nothing, is_at_least = lambda *_: True),
}

def stand_in(name):
    """The value for a loaded symbol.

    Args:
      name: The symbol's name.

    Returns:
      A macro, a provider or a constant.
    """
    if name in _KNOWN:
        return _KNOWN[name]
    if name in _NATIVE_RULES:
        return _forward(name)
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
        return "" if name.endswith(("SUFFIX", "COLLAB")) else "3.11"
    return _macro
