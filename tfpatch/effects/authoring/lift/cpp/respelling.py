"""Rewrites what releases spell differently, in all the C++ that was taken."""

import re
from dataclasses import replace

from tfpatch.effects.authoring.lift.result import Form, Lifting, Taken, as_text
from tfpatch.model.layout import places
from tfpatch.model.ops import roles

_SUCCESS = re.compile(r"(?<![\w:])(?:(?:absl::)?OkStatus|Status::OK)\(\)")
_OF_THE_TYPE_STATUS_OR = re.compile(r"\bStatusOr<[^;(){}]*>[\s&]+(\w+)")
# A variable, or a call with one more level of brackets at most, and then `.value()`.
_VALUE = re.compile(r"\b(?P<owner>(?P<name>\w+)(\(([^()]|\([^()]*\))*\))?\s*)\.value\(\)")
_HEADER_OF_STATUS_OR = "/statusor.h"
_FORWARDER_TO_EIGEN = re.compile(rf'#include "(?P<path>{places.EIGEN}/(?P<header>[^"]+))"')


def respell(lifting: Lifting) -> None:
    """Respell each file, and record what was done to it."""
    for taken in list(lifting.taken.values()):
        if not roles.is_cpp(taken.path):
            continue
        targets_own = ""
        if lifting.target and taken.form is Form.APPENDED:
            targets_own = lifting.target.text(taken.path)
        text = taken.text.removeprefix(targets_own)

        respellings = []
        for respelt, remark in _RULES:
            new_text = respelt(lifting, taken, text)
            if new_text != text:
                respellings.append(remark)
            text = new_text
        lifting.take(replace(taken, text=targets_own + text, respellings=tuple(respellings)))


def _with_plain_success(lifting: Lifting, taken: Taken, text: str) -> str:
    # Outside TensorFlow's namespace, or beside Abseil's type, `Status` may mean another thing.
    if "namespace tensorflow" not in taken.text or "absl::Status " in taken.text:
        return text
    return _SUCCESS.sub("Status()", text)


def _with_value_or_die(lifting: Lifting, taken: Taken, text: str) -> str:
    """Use the older name of `StatusOr::value`, if the target has only that. None suits all."""
    if ".value()" not in text:
        return text
    headers = lifting.source.headers.reached_from([taken.origin])
    if not _has_only_value_or_die(lifting, headers):
        return text

    # Optionals and protos have a `value` too.
    names = set(_OF_THE_TYPE_STATUS_OR.findall(text))
    for header in filter(roles.is_header, headers):
        names.update(_OF_THE_TYPE_STATUS_OR.findall(as_text(lifting.source.headers.code(header))))

    def respelt(use: re.Match[str]) -> str:
        return f"{use['owner']}.ValueOrDie()" if use["name"] in names else use[0]

    return _VALUE.sub(respelt, text)


def _has_only_value_or_die(lifting: Lifting, headers: list[str]) -> bool:
    if lifting.target is None:
        return False
    code = b""
    for header in lifting.target.headers.reached_from(headers):
        if header.endswith(_HEADER_OF_STATUS_OR):
            code += lifting.target.headers.code(header)
    return b" ValueOrDie()" in code and b" value()" not in code


def _with_eigens_own_headers(lifting: Lifting, taken: Taken, text: str) -> str:
    """Skip the headers that only forward to Eigen's, as they are gone from 2.16 on."""

    def respelt(include: re.Match[str]) -> str:
        direct = f'#include "{include["header"]}"'
        is_forwarder = direct in lifting.source.text(include["path"])
        return direct if is_forwarder and not lifting.target_has(include["path"]) else include[0]

    return _FORWARDER_TO_EIGEN.sub(respelt, text)


_RULES = (
    (_with_eigens_own_headers, "Eigen's headers are now included directly"),
    (_with_plain_success, "success is now written Status()"),
    (_with_value_or_die, "value() is now written ValueOrDie()"),
)
