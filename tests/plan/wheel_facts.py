"""A wheel as the description of a run sees it, so that those tests need no real one."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Facts:
    """All that a description asks of a wheel."""

    version: str = "2.16.1"
    ops: tuple[str, ...] = ("Roll",)
    has_xla_headers: bool = True
    user_ops_module: str = "tensorflow.python.user_ops.ops.gen_user_ops"
