"""The arguments of `lesionlrt demo`."""

import argparse
from pathlib import Path
from typing import Any


def add_parser(subparsers: Any) -> None:
    summary = "segment a generated lung and a generated jaw"
    parser = subparsers.add_parser("demo", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FOLDER",
        type=Path,
        default=Path("lesionlrt-demo"),
        help="default: %(default)s",
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from lesionlrt.cli.demo import run_demo

    run_demo(args.output)
    return 0
