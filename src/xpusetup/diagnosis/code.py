"""Where does source code insist on CUDA? It is read, and never run."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from xpusetup import frameworks
from xpusetup.model.catalog import finding
from xpusetup.model.code import Habit, Source
from xpusetup.model.findings import Finding
from xpusetup.model.text import Command, count

# In lower case, no line without one of these can insist.
TELLTALE = re.compile(r"""cuda(?:\s*\(|[:"']|\.(?!empty_cache|manual_seed))|nccl\b""")
_LONGEST_SHOWN = 120


def code_findings(sources: Iterable[Source], problems: list[str]) -> Iterator[Finding]:
    """One for each habit, with its places. `problems` gets the sources that cannot be read."""
    places: defaultdict[Habit, list[str]] = defaultdict(list)
    for source in sources:
        try:
            for habit, place in _uses(source):
                places[habit].append(place)
        except SyntaxError as error:
            problems.append(f"{source.place(error.lineno or 1)}: {error.msg}")
        except (ValueError, RecursionError, MemoryError):
            problems.append(f"{source.place(1)}: it is nested too deeply, or is no text")
    for habit in sorted(places, key=lambda each: each.effect):
        summary = f"Code that {habit.effect}: {count(len(places[habit]), 'place')}"
        yield finding(
            "cuda-hard-coded", "warning", summary, evidence=places[habit], fix=habit.portable
        )


def unread_warning(problems: Sequence[str]) -> Iterator[Finding]:
    if problems:
        fix = "Look for `cuda` in it yourself. Code for a newer Python needs xpusetup to run on that one."
        yield finding(
            "code-unread",
            "warning",
            "Some of the code could not be read",
            evidence=problems,
            fix=fix,
        )


def _uses(source: Source) -> Iterator[tuple[Habit, str]]:
    lines = re.split(r"\r\n?|\n", source.text)
    suspects = [
        number
        for number, line in enumerate(map(str.lower, lines), 1)
        if TELLTALE.search(line) and not line.lstrip().startswith("#")
    ]
    if not suspects:
        return
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source.text)
    found = {use for framework in frameworks.ALL for use in framework.cuda_uses(tree, suspects)}
    for number, habit in sorted(found, key=lambda use: use[0]):
        code = lines[number - 1].strip()
        shown = code if len(code) <= _LONGEST_SHOWN else f"{code[:_LONGEST_SHOWN]}..."
        yield habit, Command(f"{source.place(number)}: {shown}")
