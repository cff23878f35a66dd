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
        finished.outcome,
        detail=finished.detail,
        loader=answer.get("loader"),
        devices=tuple(Device(**device) for device in answer.get("devices", ())),
        libraries=tuple(map(Path, answer.get("libraries", ()))),
    )
