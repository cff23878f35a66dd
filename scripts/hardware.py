"""Build each stack on this machine's Intel GPU, test it, and write the results for a pull request.

Each stack downloads up to a few gigabytes. The file names no person and no path.
"""

import argparse
import datetime
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tomli_w

from xpusetup.machine.computer import observe_host
from xpusetup.model.versions import System, platform_of
from xpusetup.stacks.known import installable
from xpusetup.stacks.matrix.load import load_matrix
from xpusetup.stacks.stack import Stack


def xpusetup(*arguments: str) -> Any:
    command = [sys.executable, "-m", "xpusetup", *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)


def trial(stack: Stack, system: System, gpu: str) -> dict[str, object]:
    pin = stack.pins(platform_of(system))[stack.product.package]
    with tempfile.TemporaryDirectory(prefix="xpusetup-", ignore_cleanup_errors=True) as folder:
        created = xpusetup(
            "create", folder, "--with", str(pin), "--gpu", gpu, "--allow-unsupported-gpu"
        )
        checked = created if "error" in created else xpusetup("doctor", folder, "--run")
    areas = {area["name"]: area for area in checked.get("areas", ())}
    serious = [each["id"] for each in checked.get("findings", ()) if each["severity"] != "note"]
    result = {
        "stack": stack.title,
        "system": system,
        "gpu": gpu,
        "passed": areas.get("Live test", {}).get("state") == "ok",
        "date": datetime.date.today(),
        "driver": areas.get("Driver", {}).get("text"),
        "python": created.get("stack", {}).get("python"),
        "detail": ", ".join(["not installed"] * ("error" in created) + serious) or None,
    }
    return {key: value for key, value in result.items() if value is not None}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", help="default: detect")
    parser.add_argument("--only", action="append", help="stacks whose title starts so; repeatable")
    parser.add_argument("-o", "--output", type=Path, default=Path("xpusetup-results.toml"))
    options = parser.parse_args()
    plan = xpusetup(
        "create",
        "--dry-run",
        "--allow-unsupported-gpu",
        *["--gpu", options.gpu] * bool(options.gpu),
    )
    if "error" in plan:
        sys.exit(f"error: {plan['error']['message']}\nhint: {plan['error']['hint']}")
    system, results = observe_host().system, []
    for stack in installable(load_matrix()):
        wanted = stack.title.startswith(tuple(options.only or [""]))
        if wanted and system in stack.systems and not stack.unavailable(system):
            results.append(trial(stack, system, plan["stack"]["gpus"][0]))
            print(f"{stack.title}: {'passed' if results[-1]['passed'] else 'FAILED'}", flush=True)
            tables = (f"\n[[result]]\n{tomli_w.dumps(result)}" for result in results)
            options.output.write_text("".join(tables), encoding="utf-8")
    if not results:
        sys.exit("error: no stack's title starts so\nhint: `xpusetup stacks` lists them.")
    print(
        f"Wrote {options.output}. Attach it to a pull request, or append it to matrices/results.toml."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
