"""Taking keys and tokens out of text, and leaving the rest of it alone."""

import re
from collections.abc import Iterable, Iterator, Mapping

MARK = "[redacted"
_SHORTEST = 8
_TELLING = 16
"""A key that was cut short is still known by this much of its start."""
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|(^|_)(KEY|PASS|PAT|AUTH|WEBHOOK))(_|$)"
)
_HARMLESS_NAME = re.compile(
    r"_(FILE|PATH|DIR|SOCK|ID|NAME|TYPE|MODE|METHOD|HEADER|HOST|DOMAIN|USER|USERNAME|HELPER|COMMAND)$"
    r"|(?<!WEBHOOK)_UR[LI]$|PUBLIC|CACHE_KEY|^GIT_CONFIG_KEY_"
)
# A word, a number or a path would turn up in ordinary text.
_ORDINARY = re.compile(
    r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[0-9.]{1,15}|(~|\.\.?)?/[a-z.][\w./ -]*|[$<{].*[>}]|-----.*"
)
_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_ASSIGNED = re.compile(r"""(?<![\w-])([\w-]{3,80})["']?[ \t]*[:=][ \t]*["']?([^\s"',]{8,})""")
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
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).upper()
        found = _IN_URL.findall(value)
        if _SECRET_NAME.search(words) and not _HARMLESS_NAME.search(words):
            found += map(str.strip, value.splitlines())
        for secret in found:
            if len(secret) >= _SHORTEST and not _ORDINARY.fullmatch(secret):
                yield secret, name if secret == value else ""


def in_file(text: str) -> list[str]:
    """The secret values in JSON, YAML or a list of assignments."""
    pairs = [
        ("token" if name in ("access", "refresh") else name, value) for name, value in _ASSIGNED.findall(text)
    ]
    urls = (("url", line) for line in text.splitlines() if line.startswith("http"))
    # Settings files hold much else, and a machine-made key has a digit or is long.
    return [value for value, _ in among([*pairs, *urls]) if len(value) >= 24 or re.search("[0-9]", value)]


def redact(text: str, secrets: Mapping[str, str]) -> str:
    """`secrets` gives each value's variable, or ""."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, label(secrets[secret]))
    for secret in secrets:
        if len(secret) > _TELLING and secret[:_TELLING] in text and not re.search(r"[\s:]", secret):
            text = re.sub(re.escape(secret[:_TELLING]) + r"[\w+/=.-]*", label(""), text)
    return _SHAPES.sub(label(""), text)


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
