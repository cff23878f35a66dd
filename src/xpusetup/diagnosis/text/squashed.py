"""Search a text however it was wrapped, coloured or mangled by Markdown, and quote the original."""

import bisect
import itertools
import re

from xpusetup.model.urls import redact

_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\\033|←)\[[0-9;]{0,40}[A-Za-z]")
_NOISE = bytes([*range(33), *range(127, 256), *b"_\\/'\"`*>|"])
_BLOCK, _WHOLE_LINE, _CONTEXT = 4096, 400, 120


def squash(text: str) -> bytes:
    return text.encode(errors="ignore").translate(None, _NOISE).lower()


class Squashed:
    def __init__(self, text: str) -> None:
        self.text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
        blocks = [squash(self.text[at : at + _BLOCK]) for at in range(0, len(self.text), _BLOCK)]
        self._starts = [0, *itertools.accumulate(map(len, blocks))]
        self.data = b"".join(blocks)

    def quote(self, offset: int) -> str:
        """The original line around an offset of the squashed text."""
        block = bisect.bisect_right(self._starts, offset) - 1
        start = block * _BLOCK
        kept = [n for n, char in enumerate(self.text[start : start + _BLOCK]) if squash(char)]
        return line_at(self.text, start + kept[offset - self._starts[block]])


def line_at(text: str, position: int) -> str:
    """A long line is cut only once it is redacted, as half a URL would not show its secret."""
    head = re.split("[\r\n]", text[max(0, position - _BLOCK) : position])[-1]
    tail = re.split("[\r\n]", text[position : position + _BLOCK])[0]
    line = redact(head + tail)
    if len(line) <= _WHOLE_LINE:
        return line.strip()
    middle = min(len(redact(head)), len(line))
    before, after = line[:middle][-_CONTEXT:], line[middle:][:_CONTEXT]
    cut = ["..." if len(part) == _CONTEXT else "" for part in (before, after)]
    return f"{cut[0]}{before}{after}{cut[1]}".strip()
