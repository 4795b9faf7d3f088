"""Work put off until Qt's event loop runs again."""

from collections.abc import Callable

import qt


class Deferred:
    """Runs once for any number of requests.

    MRML observers only request: inside their events, changing the scene or opening a dialog is unsafe.
    """

    def __init__(self, callback: Callable[[], None], delayMs: int = 0) -> None:
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.setInterval(delayMs)
        self._callback = callback
        self._timer.connect("timeout()", self._run)

    @property
    def isPending(self) -> bool:
        return bool(self._timer.isActive())

    def request(self, *_eventArguments: object) -> None:
        if not self.isPending:
            self._timer.start()

    def cancel(self) -> None:
        self._timer.stop()

    def _run(self) -> None:
        self._callback()
