"""`run`"""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from xpusetup.apps.checkouts import home
from xpusetup.apps.finder import Finder, ask
from xpusetup.apps.needs import needs_of
from xpusetup.apps.starting import launcher_of, remember_options, remembered_options, write_launcher
from xpusetup.cli import options
from xpusetup.cli.console import Console
from xpusetup.cli.groups import matrix_in
from xpusetup.cli.launch import end_as, launch, recording
from xpusetup.doctor.diagnose import at_a_glance
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.ending import causes_of_the_end, has_failed
from xpusetup.engine.states import notice
from xpusetup.engine.working import Start
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.stranded import find_stranded
from xpusetup.files import peek
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome, Reporter
from xpusetup.model.tables import Checkout
from xpusetup.model.text import Command, Shell, quote, quote_all
from xpusetup.transaction import journal
from xpusetup.transaction.locking import exclusive
from xpusetup.transaction.recovery import recover

_HELP = {"-h", "--help"}


@dataclass(frozen=True, kw_only=True)
class Ready:
    command: list[str]
    variables: dict[str, str]
    folder: Path
    interpreter: Interpreter | None = None  # None if there is no environment yet.
    checkout: Checkout | None = None  # The application that the command starts.
    owner: Checkout | None = None  # The one whose environment it is, whatever the command.

    def as_typed(self, shell: Shell) -> Iterator[Command]:
        if self.folder != Path():
            yield Command(f"cd {quote(self.folder, shell)}")
        line = quote_all(self.command, shell)
        # PowerShell takes a quoted path for a text.
        yield Command(f"& {line}" if shell == "powershell" and line[0] in "'\"" else line)


def run(
    command: Annotated[
        list[str] | None,
        options.argument(
            metavar="[-- COMMAND...]",
            help="The program and its arguments. Default: this folder's application. "
            "If it starts with an option, it is all added to the application's command.",
        ),
    ] = None,
    *,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    dry_run: Annotated[
        bool, options.option("--dry-run", help="Print the command, and start nothing.")
    ] = False,
    remember: Annotated[
        bool,
        options.option(
            "--remember",
            help="Give the application these options at every later start too. With none, forget them.",
        ),
    ] = False,
    make_launcher: Annotated[
        bool,
        options.option(
            "--make-launcher",
            help="Start nothing, and put a file to double-click into the application's folder.",
        ),
    ] = False,
    matrix_folder: options.MatrixFolder = None,
    verbose: options.Verbose = False,
    console: Console,
) -> Outcome:
    """Start an application or a command, without the variables that would break the stack."""
    doctor = Doctor(matrix_in(matrix_folder), console)
    finder = Finder(console, matrix_folder, app)
    words = command or []
    if (remember or make_launcher) and not _is_for_the_application(words):
        hint = "Leave out the program's name, as in `xpusetup run --remember -- --lowvram`."
        raise RequestError("Only the application's own start can be kept", hint)
    if make_launcher:
        return _with_a_launcher(env, words, finder, matrix_folder, dry_run=dry_run)
    ready = _prepare(env, words, finder, doctor, dry_run=dry_run, remember=remember)
    if dry_run:
        return Outcome().closing_with(*ready.as_typed(doctor.computer.host.shell))
    assert ready.interpreter
    with recording(ready.variables) as (variables, copy):
        start = Start(
            ready.interpreter, ready.owner, doctor.matrix, copy, is_own=bool(ready.checkout)
        )
        status = launch(ready.command, variables, ready.folder, start.look)
        start.look(has_succeeded=status == 0 and _HELP.isdisjoint(words))
        said = peek(copy) if copy else ""
    if has_failed(status, windows=ready.interpreter.windows):
        with contextlib.suppress(XpusetupError, OSError, KeyboardInterrupt):  # Its status stands.
            causes = causes_of_the_end(
                said, status, ready.interpreter, ready.checkout, finder.known, doctor
            )
            if causes:
                console.err.gap()
                console.progress("xpusetup has read why the program failed:")
                console.warn(causes)
    return Outcome(status=end_as(status))


def _prepare(
    path: Path | None,
    words: Sequence[str],
    finder: Finder,
    doctor: Doctor,
    *,
    dry_run: bool,
    remember: bool,
) -> Ready:
    host, found = doctor.computer.host, finder.find(path)
    checkout = (
        _application(found.checkout, words, finder) if _is_for_the_application(words) else None
    )
    if checkout:
        words = _options(checkout, words, doctor.reporter, remember=remember, dry_run=dry_run)
    if checkout and found.guessed:
        return _without_an_environment(doctor, checkout, words, dry_run=dry_run)
    interpreter = ask(found)
    if checkout or not (path and path.absolute() in (found.folder, found.executable)):
        finder.announce(
            interpreter, dataclasses.replace(found, checkout=checkout or found.checkout)
        )
    if not dry_run and journal.unfinished(interpreter.root):
        with exclusive(interpreter.root):
            doctor.reporter.progress(str(recover(interpreter) or "The other change has ended"))

    matrix, inventory = doctor.matrix, take_inventory(interpreter, host.variables)
    needs = needs_of(checkout, inventory, matrix) if checkout else None
    stranded = find_stranded(interpreter, inventory)
    environment = Environment(
        interpreter=interpreter, inventory=inventory, application=needs, stranded=stranded
    )
    is_amiss = inventory.core and inventory.core.for_other_hardware
    has_gpu = bool(is_amiss and doctor.computer.adapters)  # Under WSL2, looking takes time.
    doctor.reporter.warn(at_a_glance(environment, host, matrix, has_gpu=has_gpu))

    if not dry_run:
        notice(interpreter, found.checkout, matrix, inventory=inventory)
    launch = doctor.launch(interpreter, inventory, checkout)
    for change in launch.changes:
        doctor.reporter.progress(change)
    name, *arguments = [*checkout.application.start, *words] if checkout else words
    return Ready(
        command=[*_program(name, interpreter, launch.variables["PATH"]), *arguments],
        variables=launch.variables,
        folder=checkout.folder if checkout else Path(),
        interpreter=interpreter,
        checkout=checkout,
        owner=found.checkout,
    )


def _is_for_the_application(words: Sequence[str]) -> bool:
    return not words or words[0].startswith("-")


def _options(
    checkout: Checkout, typed: Sequence[str], reporter: Reporter, *, remember: bool, dry_run: bool
) -> Sequence[str]:
    if remember:
        if not dry_run:
            remember_options(checkout, typed)
            reporter.progress(
                "Later starts get these options too"
                if typed
                else "Later starts get no options of yours"
            )
        return typed
    if kept := remembered_options(checkout):
        named = " ".join(each.partition("=")[0] for each in kept if each.startswith("-"))
        reporter.progress(
            f"With your remembered options: {named}. `xpusetup run --remember` forgets them"
        )
    return [*kept, *typed]


def _with_a_launcher(
    env: Path | None,
    words: Sequence[str],
    finder: Finder,
    matrix_folder: Path | None,
    *,
    dry_run: bool,
) -> Outcome:
    found = finder.find(env)
    checkout = _application(found.checkout, words, finder)
    if dry_run:
        return Outcome(steps=(f"Write {launcher_of(checkout)}",)).closing_with(NOTHING_CHANGED)
    is_its_own = found.guessed or found.folder.resolve() == home(checkout).resolve()
    named = {
        "--env": None if is_its_own else found.folder.absolute(),
        "--app": finder.app,
        "--matrix": matrix_folder and matrix_folder.absolute(),
    }
    arguments = [str(word) for option, value in named.items() if value for word in (option, value)]
    path = write_launcher(checkout, ["run", *arguments])
    if words:
        remember_options(checkout, words)
    return Outcome().closing_with(f"To start {checkout.title}, double-click {path}.")


def _application(own: Checkout | None, options: Sequence[str], finder: Finder) -> Checkout:
    """That of the working folder can be started in any environment."""
    if checkout := own or finder.application_around():
        return checkout
    problem = f"`{options[0]}` is an option" if options else "No command is given"
    hint = "Name a program, as in `xpusetup run -- python main.py`. `xpusetup apps` lists the applications."
    raise RequestError(f"{problem}, and this is not the folder of a known application", hint)


def _without_an_environment(
    doctor: Doctor, checkout: Checkout, options: Sequence[str], *, dry_run: bool
) -> Ready:
    """A dry run can still show what will be started."""
    message = f"{checkout.title} has no environment yet"
    if not dry_run:
        raise RequestError(message, "Make one with `xpusetup create`, or name one with `--env`.")
    doctor.reporter.progress(f"{message}. After `xpusetup create`, this would be its command:")
    programs = home(checkout).absolute() / (
        "Scripts" if doctor.computer.host.system == "windows" else "bin"
    )
    name, *arguments = checkout.application.start
    command = [str(programs / name), *arguments, *options]
    return Ready(command=command, variables={}, folder=checkout.folder)


def _program(name: str, interpreter: Interpreter, search_path: str) -> list[str]:
    if name == "python":
        return interpreter.command
    if program := shutil.which(name, path=search_path):
        return [program]
    hint = "Check its name, or `xpusetup add` it."
    if name.endswith(".py"):
        hint = f"For a script, use `python {name}`."
    elif Path(name).is_file():
        hint = "To give a file to a program, name the program first."
    raise RequestError(f"`{name}` is not a program in {interpreter.address} or on PATH", hint)
