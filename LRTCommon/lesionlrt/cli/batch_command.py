"""`lesionlrt batch`."""

import argparse
import sys
from itertools import islice
from typing import Any

from lesionlrt.cli import arguments
from lesionlrt.cli.messages import printable

_MAX_FAILURES_SHOWN = 10


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "batch",
        help="segment every row of a table",
        description=(
            "Segment every row of a table with the columns case, image, r, a, s. A row with inner_mm and "
            "outer_mm is a random walk; one without is a click. A reference column adds overlap scores. "
            "Run it again to resume."
        ),
    )
    arguments.add_table_arguments(parser)
    parser.add_argument("--no-report", dest="report", action="store_false", help="skip report.html")
    arguments.add_measurement_settings(parser)
    arguments.add_blob_settings(parser)
    arguments.add_walk_settings(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from lesionlrt.cli.batch import run_batch

    batch = run_batch(
        args.table,
        args.output,
        arguments.settings_from(args),
        report=args.report,
        jobs=args.jobs,
        scheduler=args.scheduler,
        encoding=args.encoding,
        progress=not args.quiet,
    )
    failures = (row for row in batch.rows() if row["status"] == "failed")
    for row in islice(failures, min(batch.summary.failed, _MAX_FAILURES_SHOWN)):
        print(printable(f"{row['case']}: {row['error']}"), file=sys.stderr)
    if batch.summary.failed > _MAX_FAILURES_SHOWN:
        print(f"... and {batch.summary.failed - _MAX_FAILURES_SHOWN} more in results.csv.", file=sys.stderr)
    print(*batch.summary.sentences(), sep="\n")
    if batch.reused:
        print(f"Already done: {batch.reused}.")
    print("Wrote", " and ".join(str(path) for path in (batch.results_path, batch.report_path) if path))
    return 1 if batch.summary.failed else 0
