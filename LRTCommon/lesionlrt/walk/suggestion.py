"""Two spheres from one click."""

from numpy.typing import ArrayLike

from lesionlrt.blob import POLARITIES, BlobLesion, segment_blob
from lesionlrt.errors import NoLesionError
from lesionlrt.volume import Volume
from lesionlrt.walk.spheres import Spheres, spheres_about

_CONTACT_PENALTY = 0.3


def suggest_spheres(volume: Volume, point_ras: ArrayLike) -> Spheres:
    """Spheres for the dark or bright lesion at a point, from the blob method's outline of it.

    The centre moves to the outline's deepest point. Raises `NoLesionError` if nothing stands out there.
    """
    outlines = []
    for polarity in POLARITIES:
        try:
            outlines.append(segment_blob(volume, point_ras, polarity=polarity))
        except NoLesionError:
            continue
    if not outlines:
        raise NoLesionError("No lesion stands out at this point. Click its middle, or set both radii.")
    lesion = max(outlines, key=_merit)
    return spheres_about(lesion, inner_share=0.6, outer_factor=1.35)


def _merit(lesion: BlobLesion) -> float:
    """The wrong polarity outlines a piece of the background, which has more of the same all around it."""
    rating = lesion.evidence.rating
    return rating.expected_dice - _CONTACT_PENALTY * rating.contact_share if rating else 0.0
