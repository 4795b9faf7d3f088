"""The `lesionlrt` program. Its commands import NumPy and the rest only once they run."""

import io
import os
import sys
from collections.abc import Sequence

from lesionlrt import __version__
from lesionlrt.cli import batch_command, demo_command, segment_commands, select_k
from lesionlrt.cli.arguments import Parser, with_negative_numbers_as_values
from lesionlrt.cli.messages import reason
from lesionlrt.errors import SegmentationError

_INTERRUPTED = 130


def build_parser() -> Parser:
    parser = Parser(
        prog="lesionlrt",
        description="Segment lesions from one click or two spheres. Points are RAS, lengths millimetres.",
        epilog="Research software, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"lesionlrt {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    demo_command.add_parser(subparsers)
    segment_commands.add_parsers(subparsers)
    batch_command.add_parser(subparsers)
    select_k.add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0 done, 1 refused or rows failed, 2 wrong usage."""
    if argv is None:
        # The matrices are small: BLAS threads cost more to start than they save, and crawl on a busy machine.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        args = build_parser().parse_args(with_negative_numbers_as_values(words or ["--help"]))
    except SystemExit as stop:
        return int(stop.code or 0)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name must not fail a finished job.
    try:
        status = args.run(args)
        sys.stdout.flush()
    except (SegmentationError, MemoryError, UnicodeEncodeError) as error:
        print(f"lesionlrt: error: {reason(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lesionlrt: stopped. Finished files are kept.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return int(status)
