"""scikit-learn, which Slicer does not bundle and only running a study needs."""

import importlib
import importlib.util
import subprocess

import slicer
from slicer.i18n import tr as _

from lesionlrt.errors import CancelledError, SegmentationError

REQUIREMENT = "scikit-learn>=1.5"


def requireScikitLearn() -> None:
    """Install it if the user agrees. Slicer 5.10 has no `slicer.packaging`, so this asks by itself."""
    if importlib.util.find_spec("sklearn"):
        return
    question = _(
        "The study needs the Python package scikit-learn. Download it from PyPI and install it in Slicer?"
    )
    # Under testing, Slicer answers every question with yes, which is nobody's consent.
    if slicer.app.testingEnabled() or not slicer.util.confirmOkCancelDisplay(question):
        raise CancelledError(_("The study was not run, because it needs scikit-learn."))
    try:
        slicer.util.pip_install(REQUIREMENT)
    except (subprocess.CalledProcessError, OSError, RuntimeError) as error:
        raise SegmentationError(
            _("scikit-learn could not be installed. Check the network, and see the application log.")
        ) from error
    importlib.invalidate_caches()
