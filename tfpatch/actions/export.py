"""Writing sets as plain patches for one release."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from tfpatch.actions.planned_sets import plan_without_applying
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.authoring import exporting, set_folder
from tfpatch.effects.authoring.exporting import ExportedPatch
from tfpatch.ground.system.errors import BadInput, Refused


class ExportFormat(StrEnum):
    """The tool that will apply the patches."""

    QUILT = "quilt"
    MAIL = "mail"  # `git am`
    BAZEL = "bazel"  # `http_archive`


@dataclass(frozen=True, kw_only=True)
class Export:
    """A folder of patches that was written."""

    format: ExportFormat
    folder: Path
    files: list[str]  # the patches, and any file that lists them
    snippet: str | None  # for Bazel, the attributes to paste into `http_archive`

    @property
    def patches(self) -> list[str]:
        return [name for name in self.files if name.endswith(".patch")]


def export_to_folder(
    tree: Path | None,
    choice: SetChoice,
    *,
    out: Path,
    export_format: ExportFormat,
    package: str | None = None,
    rev: str | None = None,
    reporter: Reporter,
) -> Export:
    """Write the chosen sets, or the applied ones, as patches in the new folder `out`.

    For Bazel, `package` is that folder's package in the user's workspace.
    """
    patches = _as_patches(tree, choice, rev=rev, reporter=reporter)

    snippet = None
    if export_format is ExportFormat.BAZEL:
        package = package or out.resolve().name
        files, snippet = exporting.for_bazel(patches, package.strip("/"))
    elif export_format is ExportFormat.QUILT:
        files = exporting.for_quilt(patches)
    else:
        files = exporting.for_git_am(patches)

    set_folder.create(out, files)
    return Export(format=export_format, folder=out, files=list(files), snippet=snippet)


def export_as_mailbox(
    tree: Path | None, choice: SetChoice, *, rev: str | None = None, reporter: Reporter
) -> bytes:
    """Return the chosen sets, or the applied ones, as one mailbox for `git am`."""
    patches = _as_patches(tree, choice, rev=rev, reporter=reporter)
    return b"".join(patch.as_mail() for patch in patches)


def _as_patches(
    tree: Path | None, choice: SetChoice, *, rev: str | None, reporter: Reporter
) -> list[ExportedPatch]:
    planned = plan_without_applying(tree, choice, rev=rev, reporter=reporter)
    if not planned.sets:
        raise BadInput("no sets are applied", hint="Name one, or give --mode.")

    patches = exporting.patches(planned.sets, planned.plans)
    if not patches:
        raise Refused("the sets change nothing in this tree")
    return patches
