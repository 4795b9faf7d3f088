"""Runs the examples in the manual, so that they stay true."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run_python_blocks(page, namespace=None):
    """Run a page's Python blocks in order, in one namespace, and return it. `page` is like "docs/x.md"."""
    namespace = {} if namespace is None else namespace
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)
    assert blocks, f"{page} has no Python example"
    for number, block in enumerate(blocks, 1):
        exec(compile(block, f"{page}, example {number}", "exec"), namespace)
    return namespace
