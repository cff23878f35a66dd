"""Write the pages of docs/ that follow from the matrix and the code."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer.main

from xpusetup.cli.app import make_app
from xpusetup.model import names
from xpusetup.model.catalog import CATALOG
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import unique
from xpusetup.model.versions import SYSTEM_NAMES, public
from xpusetup.stacks import frameworks
from xpusetup.stacks.known import all_stacks, installable
from xpusetup.stacks.matrix.load import load_matrix
from xpusetup.stacks.stack import Stack
from xpusetup.stacks.support import stack_status, windows_minimum

DOCS = Path(__file__).resolve().parent.parent / "docs"
NOTICE = "<!-- Written by `python scripts/run.py generate-docs`. -->"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in lines)


def stack_row(stack: Stack, matrix: Matrix) -> list[str]:
    versions, runtime = stack.versions, stack.runtime("linux")
    companions = [versions.get(member.name, "") for member in frameworks.in_role("companion")]
    compilers = [versions[name] for name in versions if frameworks.plays(name, "compiler")]
    sycl = runtime.get(names.SYCL_RUNTIME) or (versions | runtime).get("dpcpp-cpp-rt", "")
    return [
        stack.title,
        *map(public, companions),
        "".join(compilers),
        sycl,
        " to ".join(unique([stack.pythons[0], stack.pythons[-1]])),
        ", ".join(SYSTEM_NAMES[system] for system in stack.available_systems),
        windows_minimum(stack.core, matrix) or "",
    ]


def compatibility() -> Iterator[str]:
    matrix = load_matrix()
    stacks = installable(matrix)
    yield "# Compatibility"
    yield (
        f"Matrix {matrix.header.revision}. The files in `matrices/` give each fact's source and "
        "confidence. Windows driver minimums are second-hand: they steer the default choice, and "
        "never block an explicit one."
    )
    yield "## Stacks"
    yield table(
        [
            "Stack",
            "torchvision",
            "torchaudio",
            "triton",
            "SYCL runtime",
            "Python",
            "Systems",
            "Windows driver",
        ],
        (stack_row(stack, matrix) for stack in stacks),
    )
    yield "## Recognised, but not installed"
    yield "`doctor`, `explain` and `repair --drop-ipex` understand these."
    reasons = [(stack, stack.unavailable(*stack.systems)) for stack in all_stacks(matrix)]
    yield table(["Stack", "Why"], ([stack.title, why] for stack, why in reasons if why))
    yield f"## GPUs under {stacks[0].title}"
    yield (
        "`unsupported`, `jit_partial` and `dropped` are refused. `unlisted` and `experimental` get "
        "a warning. `xpusetup stacks --gpu NAME` shows the other stacks."
    )
    yield table(
        ["`--gpu`", "Name", "Linux", "WSL2", "Windows"],
        (
            [
                f"`{gpu.slug}`",
                gpu.names[0],
                *(stack_status(gpu, stacks[0], s, matrix) for s in stacks[0].systems),
            ]
            for gpu in matrix.gpus.gpu
        ),
    )


def findings() -> Iterator[str]:
    yield "# Findings"
    yield (
        "Every id that xpusetup reports, root causes first. The scope says where the fault lies: "
        "`environment` (what `repair` fixes), `shell` (a variable or the working folder) or "
        "`machine` (the fix is printed, and only `xpusetup driver --install` runs one). The scope given here is the usual one."
    )
    rows = (
        [f"`{name}`", cause.scope, cause.meaning, cause.remedy] for name, cause in CATALOG.items()
    )
    yield table(["Id", "Scope", "Meaning", "Remedy"], rows)


def commands() -> Iterator[str]:
    group: Any = typer.main.get_command(make_app())
    yield "# Commands"
    yield "[Reference](reference.md) has the exit statuses, the JSON and the variables."
    for name, command in group.commands.items():
        summary, _, example = command.help.partition("\n\nExample: ")
        yield f"## {name}\n\n{summary}\n\n```sh\n{example}\n```"
        rows = []
        shown = [each for each in command.params if not getattr(each, "hidden", False)]
        for each in shown:
            spellings = [*each.opts, *each.secondary_opts]
            options = ", ".join(option for option in spellings if option.startswith("-"))
            rows.append([f"`{' '.join(filter(None, [options, each.metavar]))}`", each.help])
        yield table(["Argument", "Meaning"], rows)


def pages() -> dict[Path, str]:
    makers = (compatibility, findings, commands)
    return {DOCS / f"{make.__name__}.md": "\n\n".join([NOTICE, *make()]) + "\n" for make in makers}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
