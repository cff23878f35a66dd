"""What a program that read a release's JSON would miss in today's."""

from collections.abc import Iterator

# These keep their type, and may change their value: wording, measurements, and what the Python
# and the machine under the tests decide.
FREE = {
    ".areas[].state",
    ".areas[].text",
    ".backup_bytes",
    ".changes[].reason",
    ".diff",
    ".error.hint",
    ".error.message",
    ".findings[].evidence",
    ".findings[].fix",
    ".findings[].summary",
    ".report",
    ".stack.python",
    ".stack.reasons",
    ".steps",
    ".verify_seconds",
}
# The first of these that a row has tells it from the others in its list.
IDENTITIES = ("id", "slug", "name", "title", "stack")


def losses(released, today, key: str = "") -> Iterator[str]:
    """New keys and new rows are no loss, and neither is another order."""
    if type(today) is not type(released):
        yield f"{key} was {released!r}, and is now of another type: {today!r}"
    elif key in FREE:
        if isinstance(today, list) and not all(isinstance(line, str) for line in today):
            yield f"{key} is no longer a list of texts: {today!r}"
    elif isinstance(released, dict):
        for name, value in released.items():
            if name in today:
                yield from losses(value, today[name], f"{key}.{name}")
            else:
                yield f"{key}.{name} is gone"
    elif isinstance(released, list):
        for row in released:
            yield from _row_losses(row, today, f"{key}[]")
    elif released != today and not _is_prose(released, key):
        yield f"{key} was {released!r}, and is now {today!r}"


def _row_losses(row, rows: list, key: str) -> list[str]:
    if not isinstance(row, dict):
        return [] if row in rows else [f"{key} has lost {row!r}"]
    identity = next(name for name in IDENTITIES if name in row)
    same = [each for each in rows if each.get(identity) == row[identity]]
    if not same:
        return [f"{key} has lost {row[identity]!r}"]
    return min((list(losses(row, each, key)) for each in same), key=len)


def _is_prose(value, key: str) -> bool:
    """A version that is not known before the build is given in words."""
    return key == ".changes[].to" and " " in value
