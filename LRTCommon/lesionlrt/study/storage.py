"""Study files."""

import os
from pathlib import Path

from lesionlrt.errors import InputError
from lesionlrt.files.atomic import write_text
from lesionlrt.study.records import STUDY_FORMAT, from_json, to_json
from lesionlrt.study.result import Study
from lesionlrt.study.threshold import PRESETS, Threshold

STUDY_FILE_NAME = "study.json"
# A study at the limit of cases × values of k takes about 160 MB.
MAX_FILE_MB = 256


def write_study(study: Study, path: str | os.PathLike[str]) -> None:
    write_text(path, to_json(study, STUDY_FORMAT))


def read_study(path: str | os.PathLike[str]) -> Study:
    """Read a study file, or the one in a folder that ``lesionlrt select-k`` wrote."""
    file = Path(path) / STUDY_FILE_NAME if os.path.isdir(path) else Path(path)
    try:
        if file.stat().st_size > MAX_FILE_MB * 1e6:
            raise InputError(
                f"{file} is over {MAX_FILE_MB} MB, too large to be a study. Choose another file."
            )
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the study {file}: {error.strerror}. Check the path.") from error
    return from_json(Study, content, STUDY_FORMAT, str(file))


def threshold_from(name_or_path: str | os.PathLike[str], criterion: str = "mta") -> Threshold:
    """One of `PRESETS` by name, or a criterion's k from a study file."""
    if isinstance(name_or_path, str) and name_or_path.lower() in PRESETS:
        return PRESETS[name_or_path.lower()]
    if not os.path.exists(name_or_path):
        raise InputError(f"There is no study {name_or_path}. Give a study file, or {' or '.join(PRESETS)}.")
    return read_study(name_or_path).threshold(criterion)
