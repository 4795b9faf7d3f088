import pytest

from lesionlrt.cli import main
from lesionlrt.files.masks import write_mask
from Testing.files.samples import ball, nodule_scan, saved


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """A nodule, saved as scan.nrrd with its outline as truth.nrrd, in a new working folder."""
    monkeypatch.chdir(tmp_path)
    volume = nodule_scan()
    saved(tmp_path / "scan.nrrd", volume)
    write_mask(tmp_path / "truth.nrrd", ball(volume.grid))
    return volume


@pytest.fixture
def lesionlrt(capfd):
    """Runs a command line, and gives its status, output and errors."""

    def run(line, *more):
        return main([*line.split(), *map(str, more)]), *capfd.readouterr()

    return run
