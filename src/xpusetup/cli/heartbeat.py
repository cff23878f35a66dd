"""Say what is going on when a step takes long, in plain lines that suit a log too."""

import contextlib
import threading
from collections.abc import Callable, Iterator

_FIRST, _AGAIN = 1, 10  # Seconds.


class Heartbeat:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._speaker = threading.Lock()
        self._last = ""

    @contextlib.contextmanager
    def during(self, step: str, *, is_named: bool = False) -> Iterator[None]:
        """A step within another, or beside it, is part of that one."""
        if not self._speaker.acquire(blocking=False):
            yield
            return
        if is_named:
            self._last = step
        ended = threading.Event()
        beating = threading.Thread(target=self._beat, args=[step, ended], daemon=True)
        beating.start()
        try:
            yield
        finally:
            ended.set()
            beating.join()
            self._speaker.release()

    def _beat(self, step: str, ended: threading.Event) -> None:
        if ended.wait(_FIRST):
            return
        if step != self._last:
            self._say(step)
        self._last, seconds = step, 0
        while not ended.wait(_AGAIN):
            seconds += _AGAIN
            self._say(f"{step}, for over {seconds} seconds now")
