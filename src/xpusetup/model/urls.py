"""URLs, whose credentials and queries must reach neither the screen nor a file."""

import re
from urllib.parse import quote, unquote, urlsplit

from xpusetup.model.variables import MASK, VARIABLE, unexpanded

# Any other parameter of a query counts as a secret, as every service names its token differently.
_PUBLIC_PARAMETERS = (
    *("api-version", "at", "branch", "dl", "download", "format", "inline", "raw", "ref"),
    *("ref_type", "rev", "tag", "v", "version"),
)
# Quantifiers are bounded, so that a long line without a URL is scanned in linear time.
_HOST = r"(?=[\w.-]{1,255}(?::\d+)?(?![^/?\s`'\"),])|\[)"
_USER_INFO = re.compile(r"(?<=://)(?!(?<=ssh://)[\w.-]+@)[^/\s]{1,2000}@")  # ssh needs its user.
# In `me:P@ss/word@example.org/`, the bare word `ss` is no host, as a likelier one follows.
_LIKELIER_HOST = r"(?:\[|[\w.-]{1,255}(?:\.[a-z]{2,20}/|:\d))"
_NOT_YET = rf"(?!localhost\b)[\w-]{{1,200}}[/? ](?:(?!://|\.git@)[^`\n]){{0,200}}@{_LIKELIER_HOST}"
_TYPED_PASSWORD = re.compile(
    r"(?i)((?:https?|socks5h?)://[^/\s:\[]{0,200}:)(?!\d+(?![^/?#\s]))"
    rf"(.{{1,2000}}?)@{_HOST}(?!{_NOT_YET})"
)
_CREDENTIALS = re.compile(
    # With a scheme: all up to the last `@`, unless that `@` names a git revision.
    r"(?i)(?P<start>(?<!git\+)\b(?:https?|socks\w{1,2}|ftp):[/\\]{1,2})[^\s`]{1,2000}@"
    r"|(?<=://)[^/\s]{1,2000}@"
    # With none: USER:PASSWORD@HOST.
    rf"|(?<![\w.%:-])[\w.%-]{{1,200}}:(?![\s\\/]|\d+/)[^`\n]{{0,200}}?[^\s`]@{_HOST}"
    rf"|(?<![\w.%:/\\-])[\w.%-]{{2,200}}:(?:/(?!/)|\d+/)[^\s`]{{0,200}}@{_HOST}"
)
HASH_FRAGMENT = re.compile(r"(?i)#(?:[^\s#]*&)?(md5|sha\d+|blake2b)=(\w+)")
_QUERY = re.compile(r"(?i)(?<=[\w/}])(\?|%3F)([\w%][^\s`'\"#<>)]{0,4000})")


class Url:
    """An address that prints itself redacted. `reveal` alone gives its secrets."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = with_password_encoded(text)

    def reveal(self) -> str:
        return self._text

    @property
    def public(self) -> str:
        """For a file that others read: without credentials, the query's secrets and variables' values."""
        return without_secrets(self._text)

    @property
    def has_secret(self) -> bool:
        return self.public != self._text

    @property
    def has_secret_query(self) -> bool:
        return self.public != storable(self._text)

    @property
    def login(self) -> tuple[str, str] | None:
        parts = urlsplit(self._text)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        return (user, password) if user or password else None

    @property
    def host(self) -> str:
        return re.split("[:/?]", without_credentials(self._text).partition("://")[2])[0]

    @property
    def is_local(self) -> bool:
        is_a_url = "://" in self._text or VARIABLE.match(self._text)
        return self._text.startswith("file:") or not is_a_url

    @property
    def place(self) -> str:
        """The same for all the ways to write one address."""
        return unquote(self.public.partition("#")[0]).rstrip("/")

    @property
    def address(self) -> str:
        """To be matched against a pattern. Unlike `place`, it has the values of variables."""
        return unquote(without_credentials(self._text).partition("?")[0]).rstrip("/")

    def with_login_of(self, index: "Url") -> "Url":
        """For a file on that index's host."""
        login = _USER_INFO.search(index.reveal())
        if not login or self.login or self.host != index.host:
            return self
        return Url(self._text.replace("://", f"://{login[0]}", 1))

    def page(self, project: str) -> "Url":
        """A project's page on this index."""
        index, mark, query = self._text.partition("?")
        return Url(f"{index.rstrip('/')}/{project}/{mark}{query}")

    def __str__(self) -> str:
        _, at, host = self._text.rpartition("@")
        lacks_scheme = "://" not in self._text and not self._text.startswith(("/", "file:"))
        return redact(f"{MASK}@{host}" if at and lacks_scheme else self._text)

    def __repr__(self) -> str:
        return f"Url({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)


def with_password_encoded(text: str) -> str:
    """People type a password as it is, and a `/` or a space in it would end the host."""

    def encoded(match: re.Match[str]) -> str:
        return f"{match[1]}{quote(match[2], safe='%${}')}@"

    return _TYPED_PASSWORD.sub(encoded, text) if "@" in text else text


def hashes_in(text: str) -> tuple[str, ...]:
    """Those in the fragment of its URL, each as ALGORITHM:DIGEST."""
    return tuple(f"{name}:{digest}".lower() for name, digest in HASH_FRAGMENT.findall(text))


def without_credentials(text: str) -> str:
    return _USER_INFO.sub("", text)


def storable(text: str) -> str:
    """With a query whole, which `without_secrets` would cut."""
    return without_credentials(unexpanded(text))


def without_secrets(text: str) -> str:
    """Any text, with each URL in it fit to be stored."""

    def public_part(query: re.Match[str]) -> str:
        kept = "&".join(filter(_can_be_stored, query[2].split("&")))
        return f"?{kept}" if kept else ""

    return _QUERY.sub(public_part, storable(text)) if "://" in text else text


def redact(text: str) -> str:
    """For words that are not our own, and so hold no `Url`. In doubt it hides too much."""
    text = unexpanded(text)
    if "@" in text:
        text = _CREDENTIALS.sub(_masked_credentials, with_password_encoded(text))
    return _QUERY.sub(_masked_query, text) if "?" in text or "%3" in text else text


def _masked_credentials(match: re.Match[str]) -> str:
    return f"{match['start'] or ''}{MASK}@"


def _masked_query(query: re.Match[str]) -> str:
    shown = []
    for parameter in query[2].split("&"):
        name, equals, value = parameter.partition("=")
        named = f"{name}{equals}" if value.strip("=") else ""
        shown.append(parameter if _is_public(parameter) else f"{named}{MASK}")
    return query[1] + "&".join(shown)


def _can_be_stored(parameter: str) -> bool:
    return _is_public(parameter) or bool(VARIABLE.fullmatch(parameter.partition("=")[2]))


def _is_public(parameter: str) -> bool:
    return parameter.partition("=")[0].lower() in _PUBLIC_PARAMETERS
