"""The command line, and the batch runner behind it."""

from lesionlrt.cli.commands import main

__all__ = ["main"]
