"""A new op's two api_def files."""

from tfpatch.effects.authoring.new.design import OpDesign

_BASE = """\
op {{
  graph_op_name: "{name}"
{entries}  summary: "Computes {name}."
}}
"""
_ENTRY = """\
  {key} {{
    name: "{name}"
    description: "{text}"
  }}
"""
_HIDING = """\
op {{
  graph_op_name: "{name}"
  visibility: HIDDEN
}}
"""


def base(op: OpDesign) -> str:
    """Return the api_def that documents the op."""
    entries = ""
    for argument in op.inputs:
        entries += _ENTRY.format(key="in_arg", name=argument.name, text="An input.")
    for output in op.outputs:
        entries += _ENTRY.format(key="out_arg", name=output.name, text=op.description_of(output))
    for attribute in op.stated_attributes:
        entries += _ENTRY.format(key="attr", name=attribute.name, text="An attribute.")
    return _BASE.format(name=op.name, entries=entries)


def hiding(op: OpDesign) -> str:
    """Return the Python api_def. It hides the generated function, so the wrapper gets its name."""
    return _HIDING.format(name=op.name)
