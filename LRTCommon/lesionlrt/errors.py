"""The refusals. Each message is one line that names the cause and the remedy."""


class SegmentationError(Exception):
    """Base of every refusal."""


class InputError(SegmentationError, ValueError):
    """An argument, image or file cannot be used as given."""


class OutputError(SegmentationError):
    """A result cannot be written where it was asked for."""


class NoLesionError(SegmentationError):
    """The input is sound, but nothing there can be outlined."""


class ConvergenceError(SegmentationError):
    """A solver did not reach an answer that can be trusted."""


class CancelledError(SegmentationError):
    """The caller stopped a computation."""
