"""`${NAME}` in a URL. Its value may be a secret, so the name is what is shown and stored.

The value comes back in the words of uv and git, and in the links of an index's pages. So each
expansion is remembered for as long as the command runs, and `unexpanded` reverses it in any text.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from xpusetup.model.text import matches

MASK = "****"
VARIABLE = re.compile(r"\$\{(\w+)\}")
_URL = re.compile(r"[a-z]{3,5}://[^\s`'\"]{1,4000}")
_PARTS = re.compile(
    r"(?P<scheme>[a-z]+://)(?:(?P<login>[^/\s]*)@)?(?P<host>[^/?#\s]*)(?P<rest>\S*)"
)
_SEPARATORS = re.compile(r"[/?&@#]")
_END = r"(?![\w%+~=-]|\.\w)"
# A shell expands a variable before xpusetup sees it, so a secret is known by its name alone.
_SECRETS_NAME = re.compile(r"(?i)token|secret|passw|api_?key|access_?key|(^|_)pat$")
_SECRET = re.compile(r"[\w.~+=%-]{8,}")
_LONG_RUN = r"(?=.*\d)(?=.*[a-zA-Z])[\w=-]*[a-zA-Z\d]{12}[\w=-]*"
_MIXED_CASE = r"(?=(?:[^A-Z]*[A-Z]){4})(?=.*[a-z])[\w=-]{12,}"
_LIKE_A_TOKEN = re.compile(f"{_LONG_RUN}|{_MIXED_CASE}")
_OF_AN_INDEX = re.compile(r"(UV|PIP)_\w*(INDEX|INDEX_URL|FIND_LINKS)|XPUSETUP_INDEX_\w+")

_written: dict[str, str] = {}  # By a pattern for what it expands to.
_logins: dict[str, None] = {}  # Each as SCHEME://USER:PASSWORD@HOST, with its variables.
_public: list[str] = []  # Patterns for the hosts that are known to all.


def start_with(variables: Mapping[str, str]) -> None:
    _written.clear()
    _logins.clear()
    for name, value in variables.items():
        if _SECRETS_NAME.search(name) and _SECRET.fullmatch(value):
            _remember_part(value, f"${{{name}}}")
    for name in filter(_OF_AN_INDEX.fullmatch, variables):
        if _tokens_in(unexpanded(variables[name])):
            _remember_url(f"${{{name}}}", variables[name])


def keep_public(patterns: Iterable[str]) -> None:
    """A variable that names one of PyTorch's indexes must not become a part of the others' URLs."""
    _public[:] = patterns


def expanded(text: str, variables: Mapping[str, str]) -> str:
    """As pip does it: a variable that is unset or empty stays as it is written."""
    if "${" not in text:
        return text
    for word in text.split():
        if "://" in _filled(word, variables):
            _remember(word, variables)
    return _filled(text, variables)


def unexpanded(text: str) -> str:
    def as_written(url: re.Match[str]) -> str:
        shown = url[0]
        parts = _PARTS.match(shown)
        is_public = parts and matches(parts["host"], _public)
        for pattern in [] if is_public else sorted(_written, key=len, reverse=True):
            shown = re.sub(pattern, _written[pattern].replace("\\", r"\\"), shown)
        return shown

    return _URL.sub(as_written, text) if _written and "://" in text else text


def restored(url: str, variables: Mapping[str, str]) -> str:
    """A URL that was stored, which can lead up from the one in a variable."""
    start, way = re.split(r"(?=/|$)", url, maxsplit=1)
    parts = _PARTS.fullmatch(expanded(start, variables)) if VARIABLE.fullmatch(start) else None
    if not (parts and way):
        return expanded(url, variables)
    path, mark, query = parts["rest"].partition("?")
    origin = parts[0].removesuffix(parts["rest"])
    return origin + posixpath.normpath(path.rstrip("/") + expanded(way, variables)) + mark + query


def with_login_of(index_name: str, url: str, variables: Mapping[str, str]) -> str:
    """With the credentials that uv looks up under an index's name."""
    key = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', index_name.upper())}"
    user, password, parts = f"{key}_USERNAME", f"{key}_PASSWORD", _PARTS.fullmatch(url)
    if not (index_name and parts and (variables.get(user) or variables.get(password))):
        return url
    login = f"{parts['scheme']}${{{user}}}:${{{password}}}@{parts['host']}"
    _logins[login] = None
    return with_login(url, [login], variables)


def logins_for(urls: Iterable[str], variables: Mapping[str, str]) -> list[str]:
    """Those that came from variables and are for a host of these URLs, as they were written."""
    origins = {_origin(expanded(url, variables)) for url in urls}
    return [login for login in _logins if _origin_of_login(login, variables) in origins - {None}]


def with_login(url: str, logins: Iterable[str], variables: Mapping[str, str]) -> str:
    """With the first of these logins that is for its host, and whose variables are set."""
    parts = _PARTS.fullmatch(url)
    for login in logins:
        is_for_it = _origin_of_login(login, variables) == _origin(url)
        if parts and is_for_it and (credentials := _credentials(login, variables)):
            return f"{parts['scheme']}{credentials}@{parts['host']}{parts['rest']}"
    return url


def _credentials(login: str, variables: Mapping[str, str]) -> str:
    def encoded(variable: re.Match[str]) -> str:
        """Whoever puts a variable into a URL may have encoded its value."""
        is_plain = variable[1].startswith("UV_INDEX_")
        return quote(variables.get(variable[1], ""), safe="" if is_plain else "%:")

    if not any(map(variables.get, VARIABLE.findall(login))):
        return ""
    parts = _PARTS.fullmatch(_filled(login, variables) if VARIABLE.fullmatch(login) else login)
    return VARIABLE.sub(encoded, parts["login"] or "") if parts else ""


def _origin(url: str) -> tuple[str, str] | None:
    parts = _PARTS.search(url)
    return (parts["scheme"], parts["host"]) if parts else None


def _origin_of_login(login: str, variables: Mapping[str, str]) -> tuple[str, str] | None:
    """Without its credentials, whose values may hold any character."""
    return _origin(_filled(re.sub(r"://.*@", "://", login), variables))


def _filled(text: str, variables: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda found: variables.get(found[1]) or found[0], text)


def _remember(word: str, variables: Mapping[str, str]) -> None:
    parts = _PARTS.search(word)
    if parts and parts["login"]:
        if VARIABLE.fullmatch(parts["login"].rstrip(":").rpartition(":")[2]):  # No typed password.
            _logins[f"{parts['scheme']}{parts['login']}@{parts['host']}"] = None
        word = parts["host"] + parts["rest"]
    for name in VARIABLE.findall(word):
        if "://" in variables.get(name, ""):
            _remember_url(f"${{{name}}}", variables[name])
    for written in filter(VARIABLE.search, _SEPARATORS.split(word)):
        value = _filled(written, variables)
        if value != written and "://" not in value:
            _remember_part(value, written)
            key, equals, bare = written.partition("=")  # It may come back outside the query.
            if equals and not VARIABLE.search(key):
                _remember_part(_filled(bare, variables), bare, shortest=8)


def _remember_part(value: str, written: str, *, shortest: int = 1) -> None:
    """A short value could be anything, so it counts only as a whole part of a URL."""
    for form in {value, quote(value), quote(value, safe="")} if len(value) >= shortest else ():
        _written[rf"(?<![\w.%+~{{-]){re.escape(form)}{_END}"] = written


def _remember_url(written: str, value: str) -> None:
    """Any part of it may be the secret, and an index's files lie beside its pages."""
    for token in _tokens_in(unexpanded(value)):
        _remember_part(token, MASK)
    parts = _PARTS.fullmatch(value)
    if not parts:  # It holds several, or a whole line.
        return
    if parts["login"]:
        _logins[written] = None
    start = rf"{parts['scheme']}(?:[^/\s]*@)?{re.escape(parts['host'])}"
    for path, way in _ways_up(parts["rest"].rstrip("/")):
        _written[rf"{start}{re.escape(path)}{_END}"] = written + way


def _tokens_in(urls: str) -> list[str]:
    """The parts of their paths that look like one."""
    paths = (parts["rest"].partition("?")[0] for parts in _PARTS.finditer(urls))
    return [part for path in paths for part in path.split("/") if _LIKE_A_TOKEN.fullmatch(part)]


def _ways_up(path: str) -> Iterator[tuple[str, str]]:
    """The path and each folder above it but the host's own, each with the way there."""
    way = ""
    yield path, way
    while "?" not in path and (path := path.rpartition("/")[0]):
        way += "/.."
        yield path, way
