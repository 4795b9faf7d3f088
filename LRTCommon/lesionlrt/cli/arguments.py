"""The arguments that several commands share."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import NoReturn

from lesionlrt.cli.settings import Settings
from lesionlrt.errors import InputError
from lesionlrt.files.decimals import parse_number


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"lesionlrt: error: {' '.join(message.split())}. See {self.prog} --help.\n")


def with_negative_numbers_as_values(words: Sequence[str]) -> list[str]:
    """argparse takes -1e2 or "-7.5," for an option, unless it starts with a space."""
    negative = re.compile(r"-([\d.,]+(e[+-]?\d+)?[,)\]]?|inf|nan)", re.IGNORECASE)
    return [f" {word}" if negative.fullmatch(word) else word for word in words]


def number(word: str) -> float:
    try:
        # Coordinates get pasted along with the commas and brackets around them.
        return parse_number(word.strip(" ()[]").removesuffix(","), "the value")
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error).removesuffix(".")) from None


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", type=Path, help="CSV file with a row for each lesion")
    parser.add_argument("-o", "--output", metavar="FOLDER", type=Path, required=True, help="for the results")
    parser.add_argument("-j", "--jobs", metavar="N", type=int, help="processes (default: one a core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    parser.add_argument("--encoding", default="utf-8", help="of the table (default: utf-8)")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def add_blob_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("one-click settings")
    group.add_argument("--method", choices=("robust", "published"), help="default: robust")
    group.add_argument("--polarity", choices=("bright", "dark"), help="of the lesion (default: bright)")
    group.add_argument("--diameter", dest="rough_diameter_mm", metavar="MM", type=number, help="a rough size")
    group.add_argument("--looseness", metavar="X", type=number, help="from -1 (tight) to 1 (default: 0)")


def add_walk_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("random-walk settings")
    group.add_argument("--k", type=number, help="higher is tighter (default: chosen for each lesion)")
    group.add_argument("--beta", type=number, help="edge sharpness (default: chosen for each lesion)")
    group.add_argument("--weights", choices=("adaptive", "published"), help="default: adaptive")
    group.add_argument(
        "--study", metavar="FILE", help="take k, beta and weights from a study, or paper-mta or paper-bcv"
    )
    group.add_argument("--criterion", choices=("mta", "bcv"), help="which of the study's k (default: mta)")


def add_measurement_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--modality", choices=("ct", "pet", "other"), help="for measuring (default: told from the values)"
    )


def settings_from(args: argparse.Namespace) -> Settings:
    given = {
        each.name: value for each in fields(Settings) if (value := getattr(args, each.name, None)) is not None
    }
    if getattr(args, "study", None):
        if given.keys() & {"k", "beta", "weights"}:
            raise InputError("--study sets k, beta and the weights. Leave out --k, --beta and --weights.")
        from lesionlrt.study import threshold_from

        threshold = threshold_from(args.study, args.criterion or "mta")
        given |= {"k": threshold.k, "beta": threshold.beta, "weights": threshold.weights}
    elif getattr(args, "criterion", None):
        raise InputError("--criterion picks one of a study's thresholds. Give --study too.")
    return Settings(**given)
