"""TRANSITION: use tfpatch.plan.subject."""

from tfpatch.plan.subject import Subject, Unreadable

__all__ = ["Subject", "Unreadable"]
