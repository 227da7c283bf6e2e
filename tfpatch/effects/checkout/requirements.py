"""The Python packages that the applied sets' tests need."""

from tfpatch.effects.checkout.state import Checkout
from tfpatch.model.sets import manifest
from tfpatch.model.sets.folder import MANIFEST


def of_applied_sets(checkout: Checkout) -> list[str]:
    """Read the requirements from the manifests as they were when the sets were applied."""
    requirements: list[str] = []
    for applied in checkout.sets:
        file = applied.contents.get(MANIFEST)
        if file and b"requirements" in file.data:  # which spares reading most sets
            patch_set = manifest.parse(applied.contents, applied.source, applied.names)
            requirements += patch_set.python_requirements
    return requirements
