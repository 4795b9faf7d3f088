import re

import pytest

from lesionlrt.cli import main
from Testing.doc_examples import ROOT, run_python_blocks

PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@pytest.fixture
def demo_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "-o", "."]) == 0


def test_the_scripting_examples_run(demo_folder):
    names = run_python_blocks("docs/scripting.md")
    assert names["tighter"].volume_mm3 <= names["lesion"].volume_mm3
    assert names["refusal"].startswith("No lesion")


def test_the_readme_example_runs(demo_folder):
    assert run_python_blocks("README.md")["lesion"].quality == "good"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text("utf-8")):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
