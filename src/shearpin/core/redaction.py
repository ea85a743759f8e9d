"""Taking keys and tokens out of text, and leaving the rest of it alone."""

import json
import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

MARK = "[redacted"
_SHORTEST = 8
_TELLING = 16
"""A key that was cut short is still known by this much of its start."""
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|(^|_)(KEY|PASS|PAT|AUTH|WEBHOOK))(_|$)|(SECRET|PASSWORD|API_KEY)S$"
)
_HARMLESS_NAME = re.compile(
    r"_(FILE|PATH|DIR|SOCK|ID|NAME|TYPE|MODE|METHOD|HEADER|HOST|DOMAIN|USER|USERNAME|HELPER|COMMAND)$"
    r"|(?<!WEBHOOK)_UR[LI]$|PUBLIC|CACHE_KEY|^GIT_CONFIG_KEY_"
)
# A word, a number or a path would turn up in ordinary text.
_ORDINARY = re.compile(
    r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[0-9.]{1,15}|(~|\.\.?)?/[a-z.][\w./ -]*|[$<{].*[>}]|-----.*"
    r"|\$[A-Z_][A-Z0-9_]*|\$\(.*"
)
_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_PARAMETER = re.compile(r"[?&;] ?(\w+)=([^\s&;]+)")
"""In the query of a URL, or in a database's connection string."""
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[0-9]*[A-Za-z])(?=[A-Za-z]*[0-9])[A-Za-z0-9]{20,}")
_SECRET_SETTING = re.compile(r"(^|_)(PWD?|SALT|PEPPER|SK)$")
_NAMES_NO_SECRET = re.compile(
    r"_(ID|FILE|PATH|DIR|HOST|NAME|SHA|COMMIT|VERSION|ADDRESS|UUID|DIGEST|CHECKSUM)$"
    r"|PUBLIC|PUBLISHABLE|^PATH$"
)
_ASSIGNED = re.compile(r"""(?<![\w-])([\w-]{3,80})["']?[ \t]*[:=][ \t]*["'`]?([^\s"'`,]{7,}[^\s"'`,;])""")
_SHAPES = re.compile(
    r"sk-(?:ant|proj|or|svcacct|admin)-(?=[a-z-]{0,40}[A-Z0-9])[\w-]{20,}|sk-(?<![\w-]sk-)[A-Za-z0-9]{32,}"
    r"|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|glpat-[\w-]{20,}|AIza[\w-]{35}|ya29\.[\w-]{30,}"
    r"|xox[abeprs]-[0-9][\w-]{20,}|A[KS]IA[A-Z2-7]{16}\b|hf_[A-Za-z0-9]{34,}|npm_[A-Za-z0-9]{36}"
    r"|gsk_[A-Za-z0-9]{40,}|xai-[A-Za-z0-9]{40,}|eyJ[\w-]{10,500}\.eyJ[\w-]{10,}\.[\w-]*"
    r"|(?<![0-9])[0-9]{6,12}:AA[\w-]{30,}|\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}|xapp-[0-9]-[\w-]{20,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\n){1,20}[A-Za-z0-9+/=]{16,})+",
    re.ASCII,
)
_GAP = re.compile(r"\n\[[\d,]+ bytes of output are left out here\]\n")


def among(variables: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each secret value, with the name of the variable that is exactly that value, or else with ""."""
    for name, value in variables:
        found = _IN_URL.findall(value)
        found += [text for parameter, text in _PARAMETER.findall(value) if _names_a_secret(parameter)]
        if _names_a_secret(name):
            found += map(str.strip, value.splitlines())
        for secret in found:
            if len(secret) >= _SHORTEST and not _ORDINARY.fullmatch(secret):
                yield secret, name if secret == value else ""


def _names_a_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).upper()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def in_setting(name: str, value: str) -> list[str]:
    """The secrets in one setting of a `.env` file. There, a random value is one whatever its name."""
    if _SECRET_SETTING.search(name.upper()):
        name = "SECRET"
    found = [secret for secret, _ in among([(name, value)])]
    if not _NAMES_NO_SECRET.search(name.upper()):
        for word in filter(_RANDOM.search, re.findall(r"[\w+/][\w+/=.-]*", value)):
            found += _RANDOM.findall(word) if "://" in value else [word]
    return found


def in_file(text: str) -> list[str]:
    """The secret values in JSON, YAML or a list of assignments."""
    pairs = [
        ("token" if name in ("access", "refresh") else name, value) for name, value in _ASSIGNED.findall(text)
    ]
    urls = (("url", line) for line in text.splitlines() if line.startswith("http"))
    # Settings files hold much else, and a machine-made key has a digit or is long.
    return [value for value, _ in among([*pairs, *urls]) if len(value) >= 24 or re.search("[0-9]", value)]


def spellings(secret: str) -> set[str]:
    """The secret as programs commonly write it: in a URL, in a JSON string, and in base64."""
    data = secret.encode(errors="surrogateescape")
    # The last one or two bytes are encoded together with whatever follows them, such as a line's end.
    encoded = b64encode(data[: len(data) // 3 * 3]).decode()
    found = {quote(data, safe=""), unquote(secret), json.dumps(secret)[1:-1], encoded}
    return {text for text in found if len(text) >= _SHORTEST and not _ORDINARY.fullmatch(text)}


def redact(text: str, secrets: Mapping[str, str]) -> str:
    """`secrets` gives each value's variable, or ""."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, label(secrets[secret]))
    for pattern in _cut_short(text, secrets):
        text = re.sub(pattern, label(""), text)
    return _SHAPES.sub(label(""), text)


def find(text: str, secrets: Collection[str]) -> set[str]:
    """Everything in the text that `redact` would take out."""
    found = {secret for secret in secrets if secret in text}
    for pattern in _cut_short(text, secrets):
        found.update(re.findall(pattern, text))
    return found | set(_SHAPES.findall(text))


def _cut_short(text: str, secrets: Iterable[str]) -> Iterator[str]:
    """Yield a pattern for each secret whose start is in the text."""
    for secret in secrets:
        if len(secret) > _TELLING and secret[:_TELLING] in text and not re.search(r"[\s:]", secret):
            yield re.escape(secret[:_TELLING]) + r"[\w+/=.-]*"


def without_cut_words(text: str) -> str:
    """Captured output, less the two words that its gap cut in half: no rule would know half a key."""
    if not (gap := _GAP.search(text)):
        return text
    before, after = (
        len(re.split(r"""[\s"']""", side, maxsplit=1)[0])
        for side in (text[: gap.start()][:-4000:-1], text[gap.end() : gap.end() + 4000])
    )
    return text[: gap.start() - before] + gap[0] + text[gap.end() + after :]


def label(variable: str) -> str:
    return f"{MARK} ${variable}]" if variable else f"{MARK}]"
