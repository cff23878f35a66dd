"""What to tell the user when uv or an index fails."""

from collections.abc import Iterable, Mapping, Sequence

from xpusetup.model.catalog import finding
from xpusetup.model.errors import OperationError, RequestError, WheelUnavailableError, XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.sources import Sources, package_in
from xpusetup.model.text import listing, matches, unique
from xpusetup.model.urls import Url
from xpusetup.stacks import frameworks
from xpusetup.uv.builds import BuildEnvironment
from xpusetup.uv.output import Failure, FailureKind

NETWORK_HINT = (
    "Check the network and HTTPS_PROXY. Behind a company proxy, point SSL_CERT_FILE at its "
    "certificate. `--index NAME=URL` names a mirror."
)
OFFLINE_HINT = "Unset UV_OFFLINE, or take `offline` out of uv's settings."
LOGIN_HINT = "Check the index's URL, and put your user name and password in it."
HASH_HINT = (
    "It is not the file that the hash was taken of: it may be damaged, or somebody has replaced "
    "it. Keep the hash until whoever publishes the file has told you why."
)
BUILD_HINT = (
    "Take it in its other form. Or exempt it in a requirements file: `--no-binary NAME` allows its "
    "build, and `--only-binary NAME` its wheel."
)
_HEADLINES: dict[FailureKind, tuple[str, str]] = {
    "disk-full": ("The disk is full", "Make room. `uv cache prune` frees what uv no longer needs."),
    "offline": ("uv works offline, and its cache lacks a package", OFFLINE_HINT),
    "hash-mismatch": ("A file does not match its hash", HASH_HINT),
    "index-refused": ("An index refused the request", LOGIN_HINT),
    "unreachable": ("An index cannot be reached", NETWORK_HINT),
    "stack-package-absent": (
        "The index lacks a package of the stack",
        "If it is a mirror, it may be incomplete. Otherwise try another `--torch`.",
    ),
    "conflict": (
        "The requirements cannot be met together",
        "Ask for one of the packages that are named above without its version, or leave it out.",
    ),
    "hash-lacking": (
        "Hashes are required, and a requirement has none",
        "Pin each with `==` and its `--hash`. `uv pip compile --generate-hashes` writes such a file.",
    ),
    "build-forbidden": (
        "A package has to be built, and `--only-binary` or `no-build` forbids that",
        BUILD_HINT,
    ),
    "bad-requirement": ("uv cannot use a requirement", "Correct it, and try again."),
    "build-failed": (
        "A package could not be built",
        "The build's own words are above. A version with a wheel for this Python needs no build.",
    ),
    "unknown": ("uv failed", "Its own words are above. `--verbose` shows each uv command."),
}


class ConflictError(RequestError):
    """uv found no set of packages that meets the requirements."""

    def __init__(
        self, message: str, hint: str, *, failure: Failure, findings: Sequence[Finding] = ()
    ) -> None:
        super().__init__(message, hint, findings=findings)
        self.failure = failure

    def concerns(self, packages: Iterable[str]) -> bool:
        return not self.failure.mentioned.isdisjoint(packages)


class BuildError(OperationError):
    """A package could not be built from its source."""

    mentioned: frozenset[str] = frozenset()  # Each word of the report that could be its name.


class NoLongerListedError(OperationError):
    """A release that was chosen is not to be found."""

    detail = ""  # In uv's words.


class BuildNeedsCoreError(BuildError):
    """A source build needs the core, and cannot have it or fails with it."""

    states_its_findings = True


def error_for(
    failure: Failure,
    findings: Sequence[Finding] = (),
    *,
    searched: str = "",
    lines: Iterable[str] = (),
) -> XpusetupError:
    """`findings` are the causes that uv's output proves. `searched` tells of the indexes."""
    if failure.kind == "file-refused":
        return refused_file(failure.subject, failure.status)
    if failure.kind == "package-unknown":
        headline = f"No index has a package named {failure.subject}"
        hint = "Check its spelling, or add the index that has it."
    else:
        headline, hint = _HEADLINES[failure.kind]
    if failure.wheels_for:
        name, pythons = failure.wheels_for
        hint += f" Or build a new environment on a Python that {name} has wheels for, as with `--python {pythons[-1]}`."
    message = f"{headline}.\n{failure.said}"
    if searched:
        hint = f"{searched} {hint}"
    if failure.kind in ("conflict", "package-unknown"):
        conflict = ConflictError(message, hint, failure=failure, findings=findings)
        conflict.plain_message = "\n".join([f"{headline}.", *_in_plain_words(failure, lines)])
        return conflict
    if failure.kind in ("bad-requirement", "hash-lacking", "build-forbidden"):
        return RequestError(message, hint)
    if failure.kind == "build-failed":
        error = BuildError(message, hint, findings=findings)
        error.mentioned = failure.mentioned
        return error
    return OperationError(message, hint, findings=findings)


def _in_plain_words(failure: Failure, lines: Iterable[str]) -> list[str]:
    """uv's own stay where its proof rests on more than requirements, such as a missing wheel."""
    if failure.kind == "package-unknown":
        return list(failure.requirements)
    if not (failure.rests_on_requirements and (failure.requirements or failure.lacking)):
        return [failure.said]
    asked = unique(
        line.partition(" --")[0] for line in lines if package_in(line) in failure.mentioned
    )
    said = [*failure.requirements, *([f"This asks for {listing(asked)}"] if asked else [])]
    return [*said, "No index has a release that would do"] if failure.lacking else said


def where_it_searched(failure: Failure, sources: Sources, pips_extra: Mapping[Url, str]) -> str:
    """What in the settings may explain a failure: a mirror, a further index or a constraint."""
    mirror = f"{sources.default_named_in} puts {sources.default} in place of the default index"
    further = {
        url: f"{pips_extra[url]} adds the index {url}" for url in sources.extra if url in pips_extra
    }
    if failure.kind in ("unreachable", "index-refused"):
        named = {sources.default: mirror, **further} if sources.default else further
        for url, file in sources.remembered.items():
            named[url] = (
                f"The environment remembers {url} from {file}. To do without it, take it out of "
                "that file, or make an empty file of that name"
            )
        return " ".join(f"{named[url]}." for url in named if url.host in failure.mentioned)
    limits = sources.policy.limits
    sentences = [
        f"`{text}` is set in {place}."
        for text, place in limits.items()
        if failure.kind == "conflict" and package_in(text) in failure.mentioned
    ]
    if failure.lacking and sources.no_index:
        sentences.append("`no-index` is set, so only the `find-links` were searched.")
    elif failure.lacking:
        sentences += [f"{mirror}, and that mirror may lack it."] if sources.default else []
        if "index-strategy" not in sources.policy.options:
            sentences += [f"{each}, which may hide the next." for each in further.values()]
    return " ".join(sentences)


def hash_mismatch(detail: str) -> OperationError:
    headline, hint = _HEADLINES["hash-mismatch"]
    return OperationError(f"{headline}.\n{detail}", hint)


def shown_already(*, from_a_lock: bool) -> OperationError:
    """For a failure that uv reported straight to the terminal."""
    hint = "See to that, and run it again."
    if from_a_lock:
        hint += f" If a hash does not match: {HASH_HINT}"
    else:
        hint += " If it lacks a version that it has just chosen, a mirror lags: wait a few minutes."
    return OperationError("uv failed, for the reason that it gives above", hint)


def index_changed(detail: str) -> OperationError:
    """For a release that uv has chosen, and that is then not to be found."""
    message = f"An index no longer lists a release that it offered a moment ago.\n{detail}"
    hint = "Run it again in a few minutes. A mirror's servers can take that long to agree on a new release."
    error = NoLongerListedError(message, hint)
    error.detail = detail
    return error


def build_needs_core(failure: Failure | None, build: BuildEnvironment) -> OperationError:
    """`failure` is None if uv reported it straight to the terminal."""
    core = frameworks.DEFAULT.core
    modules = [each for each in (failure.missing_modules if failure else ()) if each != core.module]
    if not build.version:
        summary = f"A package is built from source with {core.name}, and this stack has none"
        hint = f"Install it beside a {core.name} stack. `xpusetup add {core.name}` gives one to an environment that has no other."
    elif failure and failure.refuses_the_core:
        summary = f"A package's build requires another {core.name} than {build.version}"
        option = frameworks.DEFAULT.release_option
        hint = f"Choose that release with the `{option}` of `create` or `repair`, or take another release of the package."
    elif modules:
        summary = (
            f"A package's build was given {core.name} {build.version}, and lacks {listing(modules)}"
        )
        hint = f"Add the package that has {listing(modules)} to the environment first."
        if all(map(frameworks.member, modules)):
            hint = (
                f"Run `xpusetup add {' '.join(modules)}` first. A new environment takes `--with`."
            )
    else:
        summary = f"A package's build was given {core.name} {build.version}, and still failed"
        hint = (
            "The build's own words are above. If they ask for CUDA or nvcc, it has no code for Intel "
            "GPUs. If they ask for a compiler, install one, or take a release that has a wheel."
        )
    message = f"{summary}.\n{failure.said}" if failure else summary
    found = finding("build-needs-torch", "error", summary, fix=hint)
    return BuildNeedsCoreError(message, hint, findings=[found])


def no_xpu_build(failure: Failure) -> ConflictError:
    assert failure.other_build
    needer, pin = failure.other_build
    hint = "Take the label after `+` off that pin, in the package's own metadata."
    return ConflictError(f"{needer} asks for {pin}, which is no XPU build", hint, failure=failure)


def no_python(python: str, failure: Failure) -> XpusetupError:
    message = f"Python {python} is not installed, and uv could not fetch it.\n{failure.said}"
    hint = f"Install Python {python}, or name another with `--python`."
    is_bad_input = failure.kind in ("package-unknown", "conflict", "bad-requirement")
    return RequestError(message, hint) if is_bad_input else OperationError(message, hint)


def refused_file(filename: str, status: int) -> OperationError:
    summary = f"The file {filename} cannot be fetched: its server answers {status}"
    hint = (
        "Try again later, or another version, or a mirror. A proxy must allow the file's host too."
    )
    if status == 401:
        hint = "Put your user name and password in the URL, or in a .netrc file."
    for framework in frameworks.ALL:
        extension = framework.extension
        if matches(filename, extension.withdrawn_files):
            hint = extension.withdrawn_hint
    return WheelUnavailableError(
        summary, hint, findings=[finding("wheel-unavailable", "error", summary)]
    )
