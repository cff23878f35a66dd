"""The data with which `explain` reads a text."""

from collections.abc import Collection
from dataclasses import dataclass

from xpusetup.model.fixes import DOCTOR


@dataclass(frozen=True, kw_only=True)
class Signature:
    causes: tuple[str, ...]
    when: tuple[str, ...] = ()
    any: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    proves: bool = False
    weight: int = 10
    summary: str = ""

    def holds(self, clues: Collection[str]) -> bool:
        present = set(clues)
        has_one = not self.any or not present.isdisjoint(self.any)
        return has_one and present.issuperset(self.when) and present.isdisjoint(self.unless)


@dataclass(frozen=True, kw_only=True)
class Advice:
    remedy: str = ""
    confirm: str = DOCTOR
    confirms: str = ""  # What the command shows, if that is not the cause itself.


@dataclass(frozen=True)
class Signatures:
    unquoted: tuple[str, ...]
    words: dict[str, tuple[str, ...]]
    phrases: dict[str, tuple[str, ...]]
    patterns: dict[str, str]
    signature: tuple[Signature, ...]
    advice: dict[str, Advice]

    def advice_for(self, cause: str) -> Advice:
        return self.advice.get(cause, Advice())
