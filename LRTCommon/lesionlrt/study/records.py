"""Dataclasses to JSON text and back, with a format version and a checksum."""

import hashlib
import json
import math
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from lesionlrt.errors import InputError

FORMAT_VERSION = 1
STUDY_FORMAT = "LesionLRT study"
CASE_FORMAT = "LesionLRT study case"

Record = TypeVar("Record")


def to_json(record: Any, format_name: str) -> str:
    content = _plain(record)
    header = {"format": format_name, "version": FORMAT_VERSION, "sha256": _checksum(content)}
    entries = (
        f"{json.dumps(name)}: {json.dumps(value, allow_nan=False)}"
        for name, value in (header | content).items()
    )
    return "{\n" + ",\n".join(entries) + "\n}\n"


def from_json(kind: type[Record], text: str | bytes, format_name: str, source: str) -> Record:
    """`source` names the text in a refusal."""
    damaged = f"{source} is damaged or was edited. Restore it from a copy, or run the study again."
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not a {format_name} file, or is damaged. Choose another.") from error
    if not isinstance(content, dict) or content.pop("format", None) != format_name:
        raise InputError(f"{source} is not a {format_name} file. Choose another.")
    version, checksum = content.pop("version", None), content.pop("sha256", None)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{source} has the newer format {version}. Update LesionLRT to read it.")
    try:
        if version == FORMAT_VERSION and checksum == _checksum(content):
            return _typed(kind, content)
    except (TypeError, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise InputError(damaged) from error
    raise InputError(damaged)


def _checksum(content: Any) -> str:
    """Blind to spacing, the order of keys and 1 against 1.0, which tools change when they reformat."""
    numbers_as_floats = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(numbers_as_floats, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray):
        return np.ma.masked_invalid(value).tolist()
    if isinstance(value, np.generic):
        return value.item()
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _typed(kind: Any, value: Any) -> Any:
    if kind in (float, int) and type(value) in (float, int) and math.isfinite(value):
        return kind(value)
    if kind is str and isinstance(value, str):
        return value
    if kind is np.ndarray and isinstance(value, list):
        return np.array(value, dtype=float)
    if get_origin(kind) is tuple and isinstance(value, list):
        return tuple(_typed(item_kind, item) for item_kind in get_args(kind)[:1] for item in value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _typed(hint, value[name]) for name, hint in get_type_hints(kind).items()})
    raise TypeError(f"Expected {kind}.")
