"""The check that runs before Bazel, and stops it on an error."""

from dataclasses import asdict
from typing import Any

from tfpatch.actions import findings
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.findings import Finding, Severity
from tfpatch.effects.checkout import replanning, tree_record
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system import cache
from tfpatch.model.sets import locations


def before_building(checkout: Checkout, *, reporter: Reporter) -> None:
    """Refuse applied sets that have an error, or that the tree has moved away from."""
    replanning.require_current(checkout)
    documents = tree_record.result_of(
        lambda: _check(checkout),
        checkout=checkout,
        path=cache.folder("checks") / f"{cache.key(checkout.root)}.json",
        key=(checkout.root, locations.bundled_folder()),  # a finding may name a bundled file
    )
    all_findings = [_as_finding(document) for document in documents]
    findings.stop_on_errors(all_findings, consequence="Bazel was not run", reporter=reporter)


def _check(checkout: Checkout) -> list[dict[str, Any]]:
    """Check the applied sets, and return the findings as values for JSON."""
    # The checks are slow to import, and a run in which nothing has changed needs none of them.
    from tfpatch.actions import gate

    result = gate.check_sets(checkout.disk, checkout.sets)
    return [asdict(finding) for finding in findings.in_order(result)]


def _as_finding(document: dict[str, Any]) -> Finding:
    typed_values: dict[str, Any] = {
        "severity": Severity(document["severity"]),
        "ops": tuple(document["ops"]),
        "sets": tuple(document["sets"]),
    }
    return Finding(**(document | typed_values))
