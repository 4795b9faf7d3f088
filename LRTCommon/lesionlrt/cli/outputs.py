"""Keeps the commands from writing over what a user would miss."""

import os
from collections.abc import Iterable

from lesionlrt.errors import OutputError
from lesionlrt.files.atomic import PathLike
from lesionlrt.files.masks import is_replaceable


def _identity(path: PathLike) -> object:
    """The same for every name of one file: links, and other letter cases where those are ignored."""
    try:
        status = os.stat(path)
    except OSError:
        status = None
    return (status.st_dev, status.st_ino) if status and status.st_ino else os.path.realpath(path)


class Inputs:
    """The files that a command reads."""

    def __init__(self, paths: Iterable[PathLike | None]) -> None:
        self._identities = {_identity(path) for path in paths if path}

    def protect_from(self, output: PathLike) -> None:
        if _identity(output) in self._identities:
            raise OutputError(f"{output} is an input, and is never overwritten. Choose another output.")


def require_replaceable(mask: PathLike, remedy: str, owner: str = "") -> None:
    if not is_replaceable(mask, owner):
        raise OutputError(f"{mask} has been edited, or was not written by this command. {remedy}")
