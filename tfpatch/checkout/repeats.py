"""Knowing that an `apply` has nothing to do, without reading a manifest or making a plan."""

import os
from collections.abc import Sequence
from pathlib import Path

from tfpatch.checkout import passed, survey
from tfpatch.checkout.state import Checkout, Transition


def request(words: Sequence[str], library: Path, *options: object) -> str:
    """With all that decides which sets the words name."""
    places = (place for word in words for place in (Path(word), library / word))
    return repr([words, options, str(library.resolve()), [(os.path.realpath(p), p.exists()) for p in places]])


def repeated(checkout: Checkout, asked: str) -> Transition | None:
    names = (passed.requests(checkout.state_folder) or {}).get(asked)
    if names and not checkout.aside and all(survey.is_out_of_date(applied) is False for applied in checkout.sets):
        return Transition(checkout.sets, [], dict.fromkeys(names, "unchanged"))
    return None
