"""Tell when an application has started, and mark that state as working.

That cannot wait for its end, as closing its window ends `run` too.
"""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from xpusetup.engine.states import notice
from xpusetup.files import peek
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import Checkout

# Seconds after which one that is still running counts as started, where its log cannot tell.
LONG_ENOUGH = 120
_LAST_LOOK = 3600


@dataclass
class Start:
    interpreter: Interpreter
    checkout: Checkout | None
    matrix: Matrix
    log: Path | None  # An embedded Python leaves it empty.
    is_own: bool  # The command is the application's own, and not one that the user has typed.
    _began: float = field(default_factory=time.monotonic)
    _is_marked: bool = False

    def look(self, *, has_succeeded: bool = False) -> None:
        if self.checkout and not self._is_marked and self._has_started(has_succeeded):
            self._is_marked = True
            notice(self.interpreter, self.checkout, self.matrix, is_working=True)

    def _has_started(self, has_succeeded: bool) -> bool:
        assert self.checkout
        check, seconds = self.checkout.application.check, time.monotonic() - self._began
        said = (
            peek(self.log) if self.log and check and check.started and seconds < _LAST_LOOK else ""
        )
        if check and said and re.search(check.started, said):
            return True
        return self.is_own and (has_succeeded or (not said and seconds >= LONG_ENOUGH))
