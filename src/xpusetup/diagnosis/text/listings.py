"""The installed versions that a text shows: pip list, pip freeze, conda list or collect_env."""

import dataclasses
import re
from dataclasses import dataclass

from xpusetup.diagnosis.text.squashed import line_at
from xpusetup.model import names
from xpusetup.model.environment import Distribution, Inventory, TorchCopy
from xpusetup.model.matrix import Matrix, on_platform
from xpusetup.model.versions import Platform, label, minor, public

_VERSION = r"(\d{1,4}\.\d[\w.+]{0,40})"
# A real freeze lists torch's own requirements. A requirements file looks the same without them.
_FREEZE_MARKS = ("[pip3]", "mpmath==", "markupsafe==")


@dataclass(frozen=True)
class Listing:
    inventory: Inventory
    quotes: dict[str, str]
    certain: bool  # False if the text shows two states, or may show wishes rather than facts.


def read_listing(text: str, platform: Platform, matrix: Matrix) -> Listing:
    known = {
        *matrix.member_names,
        *matrix.runtime_names,
        *names.OTHER_TRITONS,
        "numpy",
        "setuptools",
    }
    by_letters = {name.replace("-", ""): name for name in known} | {
        "pytorch": names.TORCH,
        "ipex": names.IPEX,
    }
    lowered = text.lower() if text.isascii() else re.sub("[A-Z]+", lambda m: m[0].lower(), text)
    seen: dict[str, list[str]] = {}
    quotes, frozen = {}, False
    pattern = rf"(?<![\w./\\-])([a-z][a-z_\\-]{{1,45}})(==|[ \t]{{1,60}}| version:? ){_VERSION}"
    for match in re.finditer(pattern, lowered):
        name = by_letters.get(re.sub(r"[_\\-]", "", match[1]))
        if name and _is_listed(lowered, match):
            seen.setdefault(name, []).append(match[3].rstrip("."))
            quotes[name] = match.start()
            frozen = frozen or match[2] == "=="
    # collect_env prints torch twice, and only its own line has the build's label.
    versions = {
        name: max(reversed(found), key=lambda each: bool(label(each)))
        for name, found in seen.items()
    }
    distributions = tuple(
        _with_metadata(name, each, platform, matrix) for name, each in versions.items()
    )
    torches = tuple(_torch(versions[name], platform) for name in versions if name == names.TORCH)
    agree = all(
        len({*map(public, found)}) == 1 and len({*filter(None, map(label, found))}) < 2
        for found in seen.values()
    )
    return Listing(
        Inventory(platform, matrix.header.python.prefer, distributions, torches, complete=False),
        {name: line_at(text, position) for name, position in quotes.items()},
        agree and (not frozen or any(mark in lowered for mark in _FREEZE_MARKS)),
    )


def _is_listed(text: str, match: re.Match[str]) -> bool:
    """A version in a sentence, a command or a resolver's message is not an installed one."""
    before = text[max(0, match.start() - 40) : match.start()].rpartition("\n")[2]
    if "version" in match[2]:
        return not before.strip(" >|")
    if match[1] in ("pytorch", "ipex"):
        return False
    starts_line = re.fullmatch(r"[\s>|]*(\[pip3\]|\[conda\])?\s*", before)
    # A list whose lines ran together: the previous entry's version stands just before.
    follows_entry = match[2] != "==" and re.search(r"[a-z] +\d+\.\d[\w.+]* +$", before)
    rest = text[match.end() : match.end() + 12].lstrip(" ")
    return bool(starts_line or follows_entry) and not rest.startswith(
        ("requires", "depends", "which", "is ")
    )


def _torch(version: str, platform: Platform) -> TorchCopy:
    # With no label it is the default index's: the CPU build on Windows, and CUDA on Linux.
    plain = not label(version) and re.fullmatch(r"[\d.]+", version)
    default = "CPU" if platform == "windows" else "CUDA"
    return TorchCopy(version, default if plain else TorchCopy.build_of(version))  # type: ignore[arg-type]


def _with_metadata(name: str, version: str, platform: Platform, matrix: Matrix) -> Distribution:
    """The matrix stands in for the metadata that a list does not show."""
    distribution = Distribution(name, version)
    for release in matrix.torch.release:
        pins = on_platform(release.packages, platform)
        if name == names.TORCH and version == release.version:
            tritons = {n: pin for n, pin in pins.items() if names.is_xpu_triton(n)}
            # A text seldom shows its system, so judge only what both systems share.
            shared = {n: pin for n, pin in release.runtime.items() if isinstance(pin, str)}
            requires = tuple(f"{n}=={pin}" for n, pin in (tritons | shared).items())
            return dataclasses.replace(distribution, requires=requires)
        if name in names.COMPANIONS and public(pins.get(name, "")) == public(version):
            accepted = release.accepts.get(name, f"=={public(release.version)}")
            return dataclasses.replace(distribution, requires=(f"torch{accepted}",))
    if name == names.ITEX and (itex := matrix.tensorflow.find(version)):
        return dataclasses.replace(
            distribution, requires=(f"tensorflow=={minor(str(itex.packages[names.TENSORFLOW]))}.*",)
        )
    return distribution
