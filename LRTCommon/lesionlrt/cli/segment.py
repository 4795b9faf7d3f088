"""What `lesionlrt blob` and `lesionlrt walk` do."""

import argparse
import json
from contextlib import ExitStack
from typing import Any

import numpy as np
from tqdm import tqdm

import lesionlrt
from lesionlrt.cli.arguments import settings_from
from lesionlrt.cli.messages import described
from lesionlrt.cli.outputs import Inputs, require_replaceable
from lesionlrt.cli.results import result_row
from lesionlrt.cli.settings import Settings
from lesionlrt.errors import InputError, OutputError, SegmentationError
from lesionlrt.files.atomic import replacing
from lesionlrt.files.images import image_ending, read_volume, scan_files
from lesionlrt.files.markups import NamedPoint, read_markups
from lesionlrt.files.masks import write_mask
from lesionlrt.files.text import shown
from lesionlrt.geometry import ras_from_lps
from lesionlrt.lesion import Lesion
from lesionlrt.volume import Volume


def run(args: argparse.Namespace) -> int:
    settings, points = settings_from(args), _named_points(args)
    if args.is_walk and (args.inner is None) != (args.outer is None):
        raise InputError("Give both --inner and --outer, or neither to have them suggested.")
    _check_outputs(args)
    volume = read_volume(args.image, series=args.series)
    image_ending(args.output, volume.grid)

    lesions = []
    for point in points:
        try:
            lesions.append(_segmented(volume, point, settings, args))
        except SegmentationError as error:
            raise (error if len(points) == 1 else type(error)(f"{shown(point.name)}: {error}")) from None
    rows = [result_row(each, lesionlrt.measure(volume, each, modality=settings.modality)) for each in lesions]
    names = [point.name for point in points]
    with ExitStack() as pending:  # The picture appears only if the mask does, and the other way round.
        if args.picture:
            from lesionlrt.files.key_image import key_image, png_bytes, stacked

            picture = stacked([key_image(volume, lesion) for lesion in lesions])
            pending.enter_context(replacing(args.picture)).write_bytes(png_bytes(picture))
        write_mask(args.output, lesions, names=names)

    if args.json:
        print(json.dumps([{"name": name, **row} for name, row in zip(names, rows, strict=True)], indent=2))
    else:
        print(*map(described, names, rows), f"Wrote {args.output}", sep="\n")
    return 0


def _typed_ras(points: list[list[float]], args: argparse.Namespace) -> np.ndarray:
    typed = np.reshape(points, (-1, 3))
    return ras_from_lps(typed) if args.lps else typed


def _named_points(args: argparse.Namespace) -> list[NamedPoint]:
    if args.markups:
        points = read_markups(args.markups)
    else:
        points = [
            NamedPoint(f"Lesion {n}", tuple(ras)) for n, ras in enumerate(_typed_ras(args.points, args), 1)
        ]
    if len(points) > 1 and (args.include or args.exclude or args.name):
        raise InputError("--include, --exclude and --name apply to one lesion. Give one point.")
    return [NamedPoint(args.name or point.name, point.ras) for point in points]


def _check_outputs(args: argparse.Namespace) -> None:
    image_ending(args.output)
    inputs = Inputs([*scan_files(args.image), args.markups])
    inputs.protect_from(args.output)
    if not args.overwrite:
        require_replaceable(args.output, "Choose another name, or add --overwrite.")
    if args.picture:
        inputs.protect_from(args.picture)
        if args.picture.suffix.lower() != ".png":
            raise OutputError(f"The picture is a PNG file, so {args.picture} must end in .png.")


def _segmented(volume: Volume, point: NamedPoint, settings: Settings, args: argparse.Namespace) -> Lesion:
    hints: dict[str, Any] = {
        "include_ras": _typed_ras(args.include, args),
        "exclude_ras": _typed_ras(args.exclude, args),
    }
    if not args.is_walk:
        return lesionlrt.segment_blob(volume, point.ras, **settings.for_blob(), **hints)
    from lesionlrt.walk import Spheres, random_walk, suggest_spheres

    if args.inner is None:
        spheres = suggest_spheres(volume, point.ras)
    else:
        spheres = Spheres(np.array(point.ras), args.inner, args.outer)
    # The bar appears only in a terminal, and only once a solve has taken a second.
    with tqdm(total=100, bar_format="Solving {l_bar}{bar}", delay=1, leave=False, disable=None) as bar:

        def show(fraction: float) -> None:
            bar.update(100 * fraction - bar.n)

        options = {**settings.for_walk(), **hints, "progress": show}
        walk = random_walk(
            volume, spheres.center_ras, spheres.inner_radius_mm, spheres.outer_radius_mm, **options
        )
    return walk.segment(settings.k)
