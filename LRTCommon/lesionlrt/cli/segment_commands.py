"""The arguments of `lesionlrt blob` and `lesionlrt walk`."""

import argparse
from pathlib import Path
from typing import Any

from lesionlrt.cli.arguments import add_blob_settings, add_measurement_settings, add_walk_settings, number

_POINTS: dict[str, Any] = {
    "nargs": 3,
    "metavar": ("R", "A", "S"),
    "type": number,
    "action": "append",
    "default": [],
}


def add_parsers(subparsers: Any) -> None:
    blob = _add_parser(
        subparsers, "blob", "outline a lesion from one point", "--point", "a point in a lesion"
    )
    add_blob_settings(blob)
    blob.set_defaults(run=_run, is_walk=False)

    walk = _add_parser(
        subparsers, "walk", "outline a lesion between two spheres", "--center", "the spheres' centre"
    )
    spheres = walk.add_argument_group("spheres", "Give both radii, or neither to have them suggested.")
    spheres.add_argument("--inner", metavar="MM", type=number, help="radius of a sphere inside the lesion")
    spheres.add_argument("--outer", metavar="MM", type=number, help="radius of a sphere around the lesion")
    add_walk_settings(walk)
    walk.set_defaults(run=_run, is_walk=True)


def _add_parser(
    subparsers: Any, name: str, summary: str, point_option: str, point_help: str
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("image", metavar="IMAGE", type=Path, help="NRRD, NIfTI, MetaImage or a DICOM folder")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument(point_option, dest="points", help=f"{point_help}; repeat for more lesions", **_POINTS)
    where.add_argument(
        "--markups", metavar="FILE", type=Path, help="a lesion at each point of a .mrk.json or .fcsv"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="MASK",
        type=Path,
        required=True,
        help=".seg.nrrd, .nrrd, .nii.gz, .nii or .mha",
    )
    parser.add_argument("--lps", action="store_true", help="typed points are LPS, as in ITK and DICOM")
    parser.add_argument("--series", metavar="NUMBER", help="which series of a DICOM folder")
    parser.add_argument("--include", help="a point that the lesion must hold; repeatable", **_POINTS)
    parser.add_argument("--exclude", help="a point that it must not hold; repeatable", **_POINTS)
    parser.add_argument("--name", help="the segment's name")
    parser.add_argument("--picture", metavar="PNG", type=Path, help="also write a three-plane overlay")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--overwrite", action="store_true", help="replace MASK even if it has been edited")
    add_measurement_settings(parser)
    return parser


def _run(args: argparse.Namespace) -> int:
    from lesionlrt.cli.segment import run

    return run(args)
