"""Reading the small text files that users bring."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from lesionlrt.errors import InputError
from lesionlrt.files.atomic import PathLike

MAX_TEXT_BYTES = 64 * 2**20


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn the system's errors into a refusal that names the file."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"The file {path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error


def read_text(path: PathLike, encoding: str = "utf-8") -> str:
    """A file's text, with any byte-order mark dropped and every line ending as a line feed."""
    try:
        with reading(path), open(path, encoding=encoding) as file:
            text = "" if os.path.getsize(path) > MAX_TEXT_BYTES else file.read(MAX_TEXT_BYTES + 1)
            if max(os.path.getsize(path), len(text)) > MAX_TEXT_BYTES:
                raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES // 2**20} MB. Split it.")
    except LookupError:
        raise InputError(f"There is no text encoding {encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f'{path} is not {encoding.upper()} text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
        )
    return text.removeprefix("\ufeff")


def shown(value: object, limit: int = 40) -> str:
    """A user's value, quoted and short enough for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")
