"""The commands whose answers are recorded. Each starts from stored folders, and stands alone."""

import shlex

A770 = "--gpu arc-a770"
NEW = f"{A770} --torch 2.10.0 --python @PYTHON@"
MIRRORS = "--index-pytorch @INDEX@/option/pytorch --index-intel @INDEX@/option/intel"
IPEX = f"{A770} --ipex --torch 2.8.0 --python 3.11"


def case(line, *given, status=0, variables=None, stdin=""):
    """All run on the team's matrix, which is stored, so that their answers do not age."""
    return {
        "arguments": [*shlex.split(line), "--json"],
        "given": ["matrix", *given],
        "variables": {"XPUSETUP_MATRIX": "matrix", **(variables or {})},
        "stdin": stdin,
        "status": status,
    }


CASES = {
    "create": case(
        f"create {NEW} -r first.txt -r second.txt --with delta --with epsilon", "inputs"
    ),
    "create-dry-run": case(
        f"create other {NEW} --gpu 'Arc B580' --platform windows --driver 32.0.101.8801 --dry-run"
    ),
    "create-index-variables": case(f"create {IPEX} --dry-run"),
    "create-index-options": case(f"create {IPEX} {MIRRORS} --platform wsl --dry-run"),
    "create-tensorflow": case(f"create {A770} --framework TensorFlow --python 3.11 --dry-run"),
    "create-untested": case(
        f"create {A770} --torch 9.0.0 --allow-untested --python 3.11 --dry-run"
    ),
    "create-unknown-gpu": case("create --gpu no-such-card", status=2),
    "create-unsupported-gpu": case("create --gpu uhd-770 --torch 2.10.0 --dry-run", status=2),
    "create-empty-mirror": case(f"create {NEW} --index-pytorch @INDEX@/option/none", status=3),
    "add": case("add alpha gamma -U", "created"),
    "add-dry-run": case(
        "add --env .venv -e one -e two -r first.txt --dry-run", "created", "inputs"
    ),
    "add-unknown-package": case("add no-such-package", "created", status=2),
    "doctor": case("doctor --skip-machine --deep --run", "created"),
    "doctor-report": case("doctor .venv/bin/python --skip-machine --report", "broken", status=1),
    "repair": case("repair -y", "broken"),
    "repair-dry-run": case("repair .venv --torch 2.10.0 --drop-ipex --dry-run", "changed"),
    "repair-unconfirmed": case("repair", "broken", status=2),
    "undo": case("undo -y", "changed"),
    "undo-dry-run": case("undo .venv --discard --dry-run", "changed"),
    "undo-no-backup": case("undo --yes", "created", status=2),
    "explain": case("explain error.txt", "inputs"),
    "explain-stdin": case("explain", stdin="torch==2.10.0+xpu\ntorchvision==0.23.0+xpu\n"),
    "explain-no-file": case("explain no-such-file", status=2),
    "lock": case(f"lock {NEW} --framework torch --platform linux --platform Windows --with alpha"),
    "lock-dry-run": case("lock -P beta -P alpha --without gamma --dry-run", "locks"),
    "lock-upgrade": case("lock -U", "locks"),
    "lock-from": case(f"lock --from .venv -o pylock.env.toml {A770}", "created"),
    "lock-check-differs": case("lock --check --with epsilon", "locks", status=1),
    "sync": case("sync", "locks", "created"),
    "sync-dry-run": case("sync other --dry-run", "locks"),
    "sync-check-differs": case("sync --check", "locks", status=1),
    "sync-no-lock": case("sync", status=2),
    "bundle": case("bundle out --platform windows --driver 32.0.101.5000", "locks"),
    "bundle-dry-run": case("bundle out --lock pylock.ipex.toml --platform wsl --dry-run", "locks"),
    "init": case(f"init {A770} --torch 2.10.0", "inputs"),
    "init-dry-run": case(f"init one {A770} --torch 2.10.0 --dry-run", "inputs"),
    "init-no-project": case(f"init no-such-folder {A770}", status=2),
    "init-extra": case(f"init --extra xpu {A770} --torch 2.10.0", "inputs"),
    "create-conda-file": case(
        f"create {A770} --python 3.11 -r environment.yml --dry-run", "inputs"
    ),
    "create-application": case(f"create {NEW} --app studio --with lab-kernels", "inputs"),
    "remove": case("remove gamma", "created"),
    "remove-the-stack": case("remove torch --dry-run", "created", status=2),
    "doctor-code": case("doctor --skip-machine --code code", "created", "inputs"),
    "apps": case("apps"),
    "gpus": case("gpus --matrix matrix", variables={"XPUSETUP_MATRIX": None}),
    "stacks": case("stacks"),
    "stacks-gpu": case("stacks --gpu 'Lab Card' --gpu arc-b580"),
    "unknown-option": case("gpus --no-such-option", status=2),
}
