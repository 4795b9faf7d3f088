"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesionlrt.errors import OutputError

PathLike = str | os.PathLike[str]

PARTIAL_PREFIX = ".lesionlrt-partial-"


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the system's errors into a refusal that names the file."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose another place, or close any program that has it open."
        ) from error


def make_folder(folder: PathLike) -> Path:
    """Create a folder and its parents, and check that files can be written in it."""
    with writing(folder):
        if os.path.isfile(folder):
            raise OutputError(f"{folder} is a file, not a folder. Choose another place.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        _new_partial_file(Path(folder)).unlink()
    return Path(folder)


def _new_partial_file(folder: Path, ending: str = "") -> Path:
    # Unlike tempfile's, these files get the user's usual permissions.
    partial = folder / f"{PARTIAL_PREFIX}{secrets.token_hex(6)}{ending}"
    partial.touch(exist_ok=False)
    return partial


@contextmanager
def replacing(path: PathLike, ending: str | None = None) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` only if the block succeeds.

    The temporary name ends like `path`, or in `ending`, for writers that pick a format by it.
    Missing folders are created.
    """
    with writing(path):
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise OutputError(f"{path} is a folder or a device. Give the name of a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = _new_partial_file(target.parent, Path(path).suffix if ending is None else ending)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                partial.chmod(target.stat().st_mode)
            partial.replace(target)
        finally:
            with suppress(OSError):
                partial.unlink()


def write_bytes(path: PathLike, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))
