"""Ask Level Zero what it sees. A broken driver can crash or hang, so a child process asks."""

import sys
from collections.abc import Mapping
from pathlib import Path

from xpusetup.machine import process
from xpusetup.model.machine import Device, LevelZero

_SCRIPT = Path(__file__).with_name("level_zero_script.py")


def probe(variables: Mapping[str, str], *, timeout: float = 15) -> LevelZero:
    finished = process.run(
        [sys.executable, "-I", "-S", "-B", _SCRIPT], timeout=timeout, variables=variables
    )
    answer = finished.answer
    return LevelZero(
        answer.get("outcome", "hung" if finished.status is None else "crashed"),
        detail="\n".join(filter(None, [answer.get("detail"), finished.noise[-500:]])),
        loader=answer.get("loader"),
        devices=tuple(Device(**device) for device in answer.get("devices", ())),
    )
