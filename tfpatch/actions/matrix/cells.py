"""The matrix's result: a row for each revision, with a cell for each set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from tfpatch.effects.results.report import Result
from tfpatch.plan.planning.entry_fits import Fit
from tfpatch.plan.swap.proof import FileCoverage


class Stage(StrEnum):
    """A stage that a cell goes through. Each but the first can be the depth of a matrix."""

    CHECKOUT = "checkout"
    CHECK = "check"
    TRY = "try"
    PREBUILT = "prebuilt"
    BUILD = "build"


DEPTHS = (Stage.CHECK, Stage.TRY, Stage.PREBUILT, Stage.BUILD)


class CellResult(StrEnum):
    """The verdict on one set at one revision."""

    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not-run"
    NOT_APPLICABLE = "not-applicable"  # the set is for other releases, or for other names


@dataclass(kw_only=True)
class Cell:
    """What became of one set at one revision. It counts as passed until a stage stops it."""

    release: str
    set: str
    result: CellResult = CellResult.PASSED
    step: Stage = Stage.CHECK  # the last one that it reached
    cause: str = ""
    commit: str | None = None
    is_fault: bool = False  # the machine kept it from running, and not a limit of the stage
    not_covered: list[str] = field(default_factory=list)
    coverage: list[FileCoverage] = field(default_factory=list)  # of the files that were swapped in
    names: Sequence[str] = ()  # as `--with` takes them
    patches: list[tuple[str, Fit]] = field(default_factory=list)  # each with its source
    left_out: list[str] = field(default_factory=list)  # the entries whose conditions are false
    is_all_left_out: bool = False

    @property
    def needs_attention(self) -> bool:
        return self.result in (CellResult.FAILED, CellResult.NOT_RUN)

    def patches_that(self, fit: Fit) -> list[str]:
        return [source for source, own_fit in self.patches if own_fit is fit]

    def stop(self, result: CellResult, cause: str) -> None:
        """Record why the cell goes no further."""
        self.result = result
        self.cause = cause


@dataclass(kw_only=True)
class Row:
    """The cells of one revision, with one combination of names."""

    release: str
    cells: list[Cell]
    # How many of Bazel's actions ran or were found in each place.
    actions: Counter[str] = field(default_factory=Counter)
    combination: str | None = None  # None if the matrix has only one

    @property
    def title(self) -> str:
        if self.combination is None:
            return self.release
        return f"{self.release} with {self.combination or 'no name'}"

    @property
    def passing_cells(self) -> list[Cell]:
        """The cells that no stage has stopped so far."""
        return [cell for cell in self.cells if cell.result is CellResult.PASSED]


@dataclass(frozen=True, kw_only=True)
class Matrix:
    """All rows. Each has the same sets, in the same order."""

    depth: Stage
    rows: list[Row]

    @property
    def set_names(self) -> list[str]:
        return [cell.set for cell in self.rows[0].cells]

    @property
    def cells(self) -> list[Cell]:
        cells = []
        for row in self.rows:
            cells += row.cells
        return cells

    @property
    def actions(self) -> dict[str, int]:
        """Bazel's actions over all rows, by where they ran or were found."""
        total: Counter[str] = Counter()
        for row in self.rows:
            total += row.actions
        return dict(total)

    @property
    def result(self) -> Result:
        """The verdict on the whole. A pass needs one cell that passed, and no fault."""
        results = {cell.result for cell in self.cells}
        if CellResult.FAILED in results:
            return Result.FAILED
        if CellResult.PASSED not in results or any(cell.is_fault for cell in self.cells):
            return Result.NOT_RUN
        return Result.PASSED

    def not_covered(self) -> list[str]:
        """List what the passes leave out, each with its releases unless it holds for all."""
        releases_by_item: dict[str, list[str]] = {}
        passing_releases = set()
        for row in self.rows:
            for cell in row.passing_cells:
                passing_releases.add(row.title)
                for item in (*cell.not_covered, *self._never_selected(cell)):
                    releases = releases_by_item.setdefault(item, [])
                    if row.title not in releases:
                        releases.append(row.title)

        lines = []
        for item, releases in releases_by_item.items():
            if set(releases) == passing_releases:
                lines.append(item)
            else:
                lines.append(f"{item} ({', '.join(releases)})")
        return lines

    def _never_selected(self, cell: Cell) -> list[str]:
        """List a cell's entries that are left out in every combination that passed its release."""
        entries = cell.left_out
        for other in self.cells:
            is_sibling = (other.release, other.set) == (cell.release, cell.set)
            if is_sibling and other.result is CellResult.PASSED:
                entries = [entry for entry in entries if entry in other.left_out]
        return [f"{cell.set}: {entry}" for entry in entries]
