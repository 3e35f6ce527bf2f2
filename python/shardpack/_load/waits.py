"""Names a long wait in the log while it lasts, and ends it when the loader is closed."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from .._errors import InvalidArgumentError

# Waits poll far more often, so a longer gap means that the process was stopped.
_LONGEST_LAP_SECONDS = 1.0
_WATCH_SECONDS = 0.2


class Gate:
    """A flag checked during waits, so that `close` can end them from any thread or a signal handler."""

    closed = False

    def check(self) -> None:
        if self.closed:
            raise InvalidArgumentError("this loader is closed")


class Wait:
    """One wait. It is logged after `warn_after_seconds`, and whenever its length has doubled."""

    def __init__(
        self, say: Callable[[str], object], warn_after_seconds: float, check_open: Callable[[], None]
    ) -> None:
        self._say = say
        self._next_notice = warn_after_seconds
        self.check_open = check_open
        self._polled = time.monotonic()
        self.seconds = 0.0  # Without the time for which the process was stopped.

    def poll(self, what: Callable[[], str]) -> None:
        """Call it several times a second. It raises once the loader is closed."""
        self.check_open()
        self.notice(what)

    def notice(self, what: Callable[[], str]) -> None:
        before, self._polled = self._polled, time.monotonic()
        self.seconds += min(self._polled - before, _LONGEST_LAP_SECONDS)
        if self.seconds > self._next_notice > 0:
            self._next_notice = 2 * self.seconds
            self._say(f"has waited {self.seconds:.1f} s for {what()}")


class Watcher:
    """Gives the notices of waits that cannot poll. Its thread runs only while there are any."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._current: tuple[Wait, Callable[[], str]] | None = None
        self._running = False

    @contextlib.contextmanager
    def watching(self, wait: Wait, what: Callable[[], str]) -> Iterator[None]:
        with self._lock:
            self._current = wait, what
            if not self._running:
                threading.Thread(target=self._watch, name="shardpack-wait", daemon=True).start()
                self._running = True
        try:
            yield
        finally:
            self._current = None

    def _watch(self) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                if (current := self._current) is None:
                    self._running = False
                    return
            current[0].notice(current[1])
