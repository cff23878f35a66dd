"""Where does the source code in a folder insist on CUDA? It is read, and never run."""

import ast
import json
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xpusetup.disk import long
from xpusetup.environment.search import is_made_environment
from xpusetup.files import MEGABYTE, looking_at, read_text
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.text import Command, count
from xpusetup.stacks import frameworks
from xpusetup.stacks.frameworks.interface import Habit, Source

_MOST_MEGABYTES = {".py": 16, ".ipynb": 256}  # A notebook also holds its pictures.
_NOT_THE_USERS = ("site-packages", "node_modules", "__pycache__")
# IPython's own lines, such as `%time`, `files = !ls` and `model?`.
_MAGIC = re.compile(
    r"(?m)^([ \t]*)(?:(?:%%?[a-zA-Z]|!(?!=)|\?|(?:pip|conda|cd|ls) [^=(])(?:.*\\\n)*.*|[\w, ]+=[ \t]*[%!].*|[\w.]+\?+[ \t]*)$"
)
_TIMED = re.compile(r"(?m)^([ \t]*)%time(?:it)?[ \t]+(?!-)")
_PYTHON_CELLS = ("%%time", "%%capture", "%%prun", "%%writefile")
# In lower case, no line without one of these can insist.
TELLTALE = re.compile(r"""cuda(?:\s*\(|[:"']|\.(?!empty_cache|manual_seed))|nccl\b""")
_LONGEST_SHOWN = 120


@dataclass
class Reading:
    """What `sources_in` has come across."""

    files: int = 0
    problems: list[str] = field(default_factory=list)


def sources_in(path: Path, wanted: re.Pattern[str], reading: Reading) -> Iterator[Source]:
    """Only those that have a `wanted` word, as few do."""
    with looking_at(path):
        if not path.exists():
            raise RequestError(f"{path} does not exist", "Give `--code` the folder of a program.")
        files = _files(path, reading) if path.is_dir() else [path]
    in_bytes = re.compile(wanted.pattern.encode())
    for file in files:
        reading.files += 1
        most = _MOST_MEGABYTES.get(file.suffix.lower(), _MOST_MEGABYTES[".py"])
        try:
            with long(file).open("rb") as stream:
                data = stream.read(min(os.fstat(stream.fileno()).st_size, most * MEGABYTE + 1))
            # Less its zeros, UTF-16 has the same letters.
            if len(data) > most * MEGABYTE or in_bytes.search(data.replace(b"\0", b"").lower()):
                yield from _sources(file, read_text(long(file), "", megabytes=most))
        except RequestError as error:
            reading.problems.append(error.message)
        except OSError as error:
            reading.problems.append(f"{file}: {error.strerror}")
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            reading.problems.append(f"{file} is not a notebook in Jupyter's present format")


def _files(top: Path, reading: Reading) -> Iterator[Path]:
    def note(error: OSError) -> None:
        reading.problems.append(f"{error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(top, onerror=note):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in _NOT_THE_USERS
            and not is_made_environment(Path(parent, name))
        )
        for name in sorted(names):
            if name.lower().endswith(tuple(_MOST_MEGABYTES)) and Path(parent, name).is_file():
                yield Path(parent, name)


def _sources(file: Path, text: str) -> Iterator[Source]:
    if file.suffix.lower() != ".ipynb":
        yield Source(file=str(file), text=text)
        return
    for number, cell in enumerate(json.loads(text)["cells"], 1):
        code = "".join(cell.get("source", ""))
        is_python = code.lstrip().startswith(_PYTHON_CELLS) or not code.lstrip().startswith("%%")
        if cell["cell_type"] == "code" and is_python:
            plain = _MAGIC.sub(_as_nothing, _TIMED.sub(r"\1", code))
            yield Source(file=str(file), text=plain, cell=number)


def _as_nothing(magic: re.Match[str]) -> str:
    """With as many lines, so that those after it keep their numbers."""
    return f"{magic[1]}pass" + "\n" * magic[0].count("\n")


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
