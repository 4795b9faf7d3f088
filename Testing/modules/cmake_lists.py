"""The files that each module's CMakeLists.txt must list.

`python -m Testing.modules.cmake_lists` rewrites the lists.
"""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODULES = ("LRTCommon", "BlobLRTSegment", "RandomWalkLRT")


def files_on_disk(module):
    """Each list's name, with its paths."""
    paths = (path.relative_to(ROOT / module) for path in (ROOT / module).rglob("*") if path.is_file())
    shipped = sorted(
        path.as_posix()
        for path in paths
        if path.name != "CMakeLists.txt"
        and not any(
            part == "__pycache__" or part.startswith(".") or part.endswith(".egg-info") for part in path.parts
        )
    )
    return {
        "MODULE_PYTHON_SCRIPTS": [path for path in shipped if path.endswith(".py")],
        "MODULE_PYTHON_RESOURCES": [path for path in shipped if not path.endswith(".py")],
    }


def _list_pattern(name):
    return re.compile(rf"(?<=set\({name}\n)[^)]*(?=\))")


def files_listed(module):
    text = (ROOT / module / "CMakeLists.txt").read_text(encoding="utf-8")
    return {name: _list_pattern(name).search(text)[0].split() for name in files_on_disk(module)}


def main():
    for module in MODULES:
        path = ROOT / module / "CMakeLists.txt"
        text = path.read_text(encoding="utf-8")
        for name, files in files_on_disk(module).items():
            text = _list_pattern(name).sub("".join(f"  {file}\n" for file in files) + "  ", text)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
