"""Tier 4, Effects: writing trees and sets, running Bazel, and using the wheel."""
