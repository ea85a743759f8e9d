"""This module finds secrets (API keys, tokens and passwords), and removes them from text.

A secret is recognised in two ways. Its value may be known, because a variable or a setting with a name
such as `API_KEY` holds it. Or it may have the format of a well-known service's keys. All other text is
left alone.
"""

import json
import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

MARK = "[redacted"
_MIN_LENGTH = 8
_PREFIX_LENGTH = 16
"""A secret that was truncated is still recognised by this many of its first characters."""
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|(^|_)(KEY|PASS|PAT|AUTH|WEBHOOK))(_|$)|(SECRET|PASSWORD|API_KEY)S$"
)
_HARMLESS_NAME = re.compile(
    r"_(FILE|PATH|DIR|SOCK|ID|NAME|TYPE|MODE|METHOD|HEADER|HOST|DOMAIN|USER|USERNAME|HELPER|COMMAND)$"
    r"|(?<!WEBHOOK)_UR[LI]$|PUBLIC|CACHE_KEY|^GIT_CONFIG_KEY_"
)
# A word, a number or a path also appears in ordinary text, so it is never treated as a secret.
_ORDINARY_TEXT = re.compile(
    r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[0-9.]{1,15}|(~|\.\.?)?/[a-z.][\w./ -]*|[$<{].*[>}]|-----.*"
    r"|\$[A-Z_][A-Z0-9_]*|\$\(.*"
)
_PASSWORD_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_PARAMETER = re.compile(r"[?&;] ?(\w+)=([^\s&;]+)")
"""A parameter in the query of a URL, or in a database's connection string."""
_RANDOM_VALUE = re.compile(r"(?<![A-Za-z0-9])(?=[0-9]*[A-Za-z])(?=[A-Za-z]*[0-9])[A-Za-z0-9]{20,}")
_SECRET_SETTING = re.compile(r"(^|_)(PWD?|SALT|PEPPER|SK)$")
_HARMLESS_SETTING = re.compile(
    r"_(ID|FILE|PATH|DIR|HOST|NAME|SHA|COMMIT|VERSION|ADDRESS|UUID|DIGEST|CHECKSUM)$"
    r"|PUBLIC|PUBLISHABLE|^PATH$"
)
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]{3,80})["']?[ \t]*[:=][ \t]*["'`]?([^\s"'`,]{7,}[^\s"'`,;])""")
_KNOWN_FORMATS = re.compile(
    r"sk-(?:ant|proj|or|svcacct|admin)-(?=[a-z-]{0,40}[A-Z0-9])[\w-]{20,}|sk-(?<![\w-]sk-)[A-Za-z0-9]{32,}"
    r"|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|glpat-[\w-]{20,}|AIza[\w-]{35}|ya29\.[\w-]{30,}"
    r"|xox[abeprs]-[0-9][\w-]{20,}|A[KS]IA[A-Z2-7]{16}\b|hf_[A-Za-z0-9]{34,}|npm_[A-Za-z0-9]{36}"
    r"|gsk_[A-Za-z0-9]{40,}|xai-[A-Za-z0-9]{40,}|eyJ[\w-]{10,500}\.eyJ[\w-]{10,}\.[\w-]*"
    r"|(?<![0-9])[0-9]{6,12}:AA[\w-]{30,}|\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}|xapp-[0-9]-[\w-]{20,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\n){1,20}[A-Za-z0-9+/=]{16,})+",
    re.ASCII,
)
_GAP = re.compile(r"\n\[[\d,]+ bytes of output are left out here\]\n")
_WORD_SEPARATOR = re.compile(r"""[\s"']""")


def find_secrets_in_variables(variables: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Yield each secret in these variables, with the variable's name if the secret is its whole value, or ""."""
    for name, value in variables:
        candidates = _PASSWORD_IN_URL.findall(value)
        candidates += [text for parameter, text in _PARAMETER.findall(value) if _is_secret_name(parameter)]
        if _is_secret_name(name):
            candidates += map(str.strip, value.splitlines())
        for secret in filter(_could_be_secret, candidates):
            if secret == value:
                yield secret, name
            else:
                yield secret, ""


def _could_be_secret(text: str) -> bool:
    return len(text) >= _MIN_LENGTH and not _ORDINARY_TEXT.fullmatch(text)


def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).upper()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def find_secrets_in_setting(name: str, value: str) -> list[str]:
    """Return the secrets in one setting of a `.env` file. There, a random value is a secret under most names."""
    if _SECRET_SETTING.search(name.upper()):
        name = "SECRET"
    secrets = [secret for secret, _ in find_secrets_in_variables([(name, value)])]
    if _HARMLESS_SETTING.search(name.upper()):
        return secrets
    for word in re.findall(r"[\w+/][\w+/=.-]*", value):
        if "://" in value:
            secrets += _RANDOM_VALUE.findall(word)
        elif _RANDOM_VALUE.search(word):
            secrets.append(word)
    return secrets


def find_secrets_in_file(text: str) -> list[str]:
    """Return the secrets in JSON, YAML or a list of assignments."""
    settings = []
    for name, value in _ASSIGNMENT.findall(text):
        if name in ("access", "refresh"):
            name = "token"
        settings.append((name, value))
    settings += [("url", line) for line in text.splitlines() if line.startswith("http")]
    # Settings files hold many values that are not secrets. A generated key has a digit, or is long.
    return [
        value
        for value, _ in find_secrets_in_variables(settings)
        if len(value) >= 24 or re.search("[0-9]", value)
    ]


def list_encodings(secret: str) -> set[str]:
    """Return the secret as programs commonly encode it: in a URL, in a JSON string, and in base64."""
    data = secret.encode(errors="surrogateescape")
    # The last one or two bytes are encoded together with whatever follows them, such as a line's end.
    encoded = b64encode(data[: len(data) // 3 * 3]).decode()
    encodings = {quote(data, safe=""), unquote(secret), json.dumps(secret)[1:-1], encoded}
    return set(filter(_could_be_secret, encodings))


def redact(text: str, secrets: Mapping[str, str]) -> str:
    """Replace each secret in the text with a label. `secrets` maps each known secret to its variable's name,
    or to "".
    """
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, make_label(secrets[secret]))
    for pattern in _make_truncation_patterns(text, secrets):
        text = re.sub(pattern, make_label(""), text)
    return _KNOWN_FORMATS.sub(make_label(""), text)


def find(text: str, secrets: Collection[str]) -> set[str]:
    """Return everything in the text that `redact` would remove."""
    matches = {secret for secret in secrets if secret in text}
    for pattern in _make_truncation_patterns(text, secrets):
        matches.update(re.findall(pattern, text))
    return matches | set(_KNOWN_FORMATS.findall(text))


def _make_truncation_patterns(text: str, secrets: Iterable[str]) -> Iterator[str]:
    """Yield a pattern for each secret whose start is in the text."""
    for secret in secrets:
        if (
            len(secret) > _PREFIX_LENGTH
            and secret[:_PREFIX_LENGTH] in text
            and not re.search(r"[\s:]", secret)
        ):
            yield re.escape(secret[:_PREFIX_LENGTH]) + r"[\w+/=.-]*"


def drop_cut_words(text: str) -> str:
    """Remove the word on each side of the gap in captured output, because no rule recognises half of a secret."""
    gap = _GAP.search(text)
    if not gap:
        return text
    before, after = text[: gap.start()], text[gap.end() :]
    last_word = _WORD_SEPARATOR.split(before[-3999:])[-1]
    first_word = _WORD_SEPARATOR.split(after[:4000])[0]
    return before.removesuffix(last_word) + gap[0] + after.removeprefix(first_word)


def make_label(variable: str) -> str:
    """Return the text that replaces a secret. It names the secret's variable, if there is one."""
    if variable:
        return f"{MARK} ${variable}]"
    return f"{MARK}]"
