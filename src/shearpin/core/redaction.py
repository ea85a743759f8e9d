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

from shearpin.core.regex import compile_lazily

LABEL_PREFIX = "[redacted"
"""The start of every label that replaces a secret, as in `[redacted]` and `[redacted $GH_TOKEN]`."""
_MIN_LENGTH = 8
_PREFIX_LENGTH = 16
"""A secret that was truncated is still recognised by this many of its first characters."""
# Variables with names such as `GH_TOKEN`, `DB_PASS` and `API_KEYS` hold secrets.
_SECRET_NAME = compile_lazily(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|(^|_)(KEY|PASS|PAT|AUTH|WEBHOOK))(_|$)|(SECRET|PASSWORD|API_KEY)S$"
)
# Names such as `TOKEN_FILE`, `AUTH_URL` and `PUBLIC_KEY` are exceptions, because they hold no secret themselves.
_HARMLESS_NAME = compile_lazily(
    r"_(FILE|PATH|DIR|SOCK|ID|NAME|TYPE|MODE|METHOD|HEADER|HOST|DOMAIN|USER|USERNAME|HELPER|COMMAND)$"
    r"|(?<!WEBHOOK)_UR[LI]$|PUBLIC|CACHE_KEY|^GIT_CONFIG_KEY_"
)
# These values also appear in ordinary text, so they are never treated as secrets.
_ORDINARY_TEXT = compile_lazily(
    r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}"  # a word
    r"|[0-9.]{1,15}"  # a number
    r"|(~|\.\.?)?/[a-z.][\w./ -]*"  # a path
    r"|[$<{].*[>}]"  # a placeholder, such as <your key>
    r"|-----.*"  # the first or last line of a PEM file
    r"|\$[A-Z_][A-Z0-9_]*|\$\(.*"  # a shell variable or command
)
_PASSWORD_IN_URL = compile_lazily(r"://[^\s/:@]*:([^\s/@]+)@")
_PARAMETER = compile_lazily(r"[?&;] ?(\w+)=([^\s&;]+)")
"""A parameter in the query of a URL, or in a database's connection string."""
_RANDOM_VALUE = compile_lazily(r"(?<![A-Za-z0-9])(?=[0-9]*[A-Za-z])(?=[A-Za-z]*[0-9])[A-Za-z0-9]{20,}")
"""Twenty or more letters and digits in a row, with at least one of each."""
# In a `.env` file, names such as `DB_PW` and `HASH_SALT` hold secrets too.
_SECRET_SETTING = compile_lazily(r"(^|_)(PWD?|SALT|PEPPER|SK)$")
# In a `.env` file, a random-looking value is not a secret under a name such as `CLIENT_ID` or `GIT_SHA`.
_HARMLESS_SETTING = compile_lazily(
    r"_(ID|FILE|PATH|DIR|HOST|NAME|SHA|COMMIT|VERSION|ADDRESS|UUID|DIGEST|CHECKSUM)$"
    r"|PUBLIC|PUBLISHABLE|^PATH$"
)
_ASSIGNMENT = compile_lazily(
    r"""(?<![\w-])([\w-]{3,80})["']?[ \t]*[:=][ \t]*["'`]?([^\s"'`,]{7,}[^\s"'`,;])"""
)
"""A name and its value, as in `api_key = abc12345` or `"token": "abc12345"`."""
_KNOWN_FORMATS = compile_lazily(
    r"sk-(?:ant|proj|or|svcacct|admin)-(?=[a-z-]{0,40}[A-Z0-9])[\w-]{20,}"  # Anthropic, OpenAI, OpenRouter
    r"|sk-(?<![\w-]sk-)[A-Za-z0-9]{32,}"  # OpenAI's older keys
    r"|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}"  # GitHub
    r"|glpat-[\w-]{20,}"  # GitLab
    r"|AIza[\w-]{35}|ya29\.[\w-]{30,}"  # Google
    r"|xox[abeprs]-[0-9][\w-]{20,}"  # Slack
    r"|A[KS]IA[A-Z2-7]{16}\b"  # AWS
    r"|hf_[A-Za-z0-9]{34,}"  # Hugging Face
    r"|npm_[A-Za-z0-9]{36}"  # npm
    r"|gsk_[A-Za-z0-9]{40,}"  # Groq
    r"|xai-[A-Za-z0-9]{40,}"  # xAI
    r"|eyJ[\w-]{10,500}\.eyJ[\w-]{10,}\.[\w-]*"  # a JSON web token
    r"|(?<![0-9])[0-9]{6,12}:AA[\w-]{30,}"  # Telegram
    r"|\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}"  # Discord
    r"|xapp-[0-9]-[\w-]{20,}"  # a Slack app
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\n){1,20}[A-Za-z0-9+/=]{16,})+",
    re.ASCII,
)
_GAP = compile_lazily(r"\n\[[\d,]+ bytes of output are left out here\]\n")
"""The line that replaces the middle of a long output."""
_MAX_WORD_LENGTH = 4000
_WORD_SEPARATOR = compile_lazily(r"""[\s"']""")


def find_secrets_in_variables(variables: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Yield each secret in these variables, paired with a name.

    The name is the variable's if the secret is the variable's whole value, and "" if the secret is only a part.
    """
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
    # Normalise `apiKey`, `api-key` and `api.key` to `API_KEY`.
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).upper()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def find_secrets_in_setting(name: str, value: str) -> list[str]:
    """Return the secrets in one setting of a `.env` file. There, a random value is a secret under most names."""
    if _SECRET_SETTING.search(name.upper()):
        # Use a name that `find_secrets_in_variables` knows to hold a secret.
        name = "SECRET"
    secrets = [secret for secret, _ in find_secrets_in_variables([(name, value)])]
    if _HARMLESS_SETTING.search(name.upper()):
        return secrets
    for word in re.findall(r"[\w+/][\w+/=.-]*", value):
        if "://" in value:
            # In a URL, only the random part is secret. The host and the path also appear in ordinary text.
            secrets += _RANDOM_VALUE.findall(word)
        elif _RANDOM_VALUE.search(word):
            secrets.append(word)
    return secrets


def find_secrets_in_file(text: str) -> list[str]:
    """Return the secrets in JSON, YAML or a list of assignments."""
    settings = []
    for name, value in _ASSIGNMENT.findall(text):
        if name in ("access", "refresh"):
            # Some login files give their OAuth tokens these names, which would not be recognised as secret.
            name = "token"
        settings.append((name, value))
    # A line that is only a URL, as in git's credentials file, may hold a password.
    settings += [("url", line) for line in text.splitlines() if line.startswith("http")]
    # Settings files hold many values that are not secrets, so keep only those that are long or have a digit,
    # as a generated key does.
    return [
        value
        for value, _ in find_secrets_in_variables(settings)
        if len(value) >= 24 or re.search("[0-9]", value)
    ]


def list_encodings(secret: str) -> set[str]:
    """Return the secret as programs commonly encode it: in a URL, in a JSON string, and in base64."""
    data = secret.encode(errors="surrogateescape")
    # Encode whole groups of three bytes only. The base64 of the rest depends on what follows the secret.
    encoded = b64encode(data[: len(data) // 3 * 3]).decode()
    encodings = {quote(data, safe=""), unquote(secret), json.dumps(secret)[1:-1], encoded}
    return set(filter(_could_be_secret, encodings))


def redact(text: str, secrets: Mapping[str, str]) -> str:
    """Replace each secret in the text with a label.

    `secrets` maps each known secret to the name of its variable, or to "" if it has none.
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
    """Yield a pattern that matches a truncated secret, for each secret whose start is in the text."""
    for secret in secrets:
        prefix = secret[:_PREFIX_LENGTH]
        # Skip a secret with a space or a colon, such as a phrase or a URL. Its start may be ordinary text.
        if len(secret) > _PREFIX_LENGTH and prefix in text and not re.search(r"[\s:]", secret):
            yield re.escape(prefix) + r"[\w+/=.-]*"


def drop_cut_words(text: str) -> str:
    """If the middle of a long output was left out, remove the word on each side of the gap.

    The gap may have split a secret, and no rule recognises half of a secret.
    """
    gap = _GAP.search(text)
    if not gap:
        return text
    before, after = text[: gap.start()], text[gap.end() :]
    last_word = _WORD_SEPARATOR.split(before[-_MAX_WORD_LENGTH:])[-1]
    first_word = _WORD_SEPARATOR.split(after[:_MAX_WORD_LENGTH])[0]
    return before.removesuffix(last_word) + gap[0] + after.removeprefix(first_word)


def make_label(variable: str) -> str:
    """Return the text that replaces a secret. It names the secret's variable, if there is one."""
    if variable:
        return f"{LABEL_PREFIX} ${variable}]"
    return f"{LABEL_PREFIX}]"
