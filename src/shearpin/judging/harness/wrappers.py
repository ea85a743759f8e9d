"""Programs whose job is to start another."""

import posixpath
import re
import shlex

_WRAPPERS = re.compile(
    r"(env|time|timeout|nice|exec|command|xargs|xvfb-run|cross-env|dotenv|npx|bunx|pnpx|uvx|c8|nyc"
    r"|sudo|doas|nohup|setsid|stdbuf|chronic|unbuffer|caffeinate|corepack"
    r"|(uv|poetry|pipenv|pdm|hatch|pixi|rye|pipx|conda|mamba|micromamba) run|uv tool run"
    r"|(npm|pnpm|yarn|bundle) exec|(pnpm|yarn) dlx|(npm|bun) x)( |$)"
)
_VALUED = r"-[nupC]|--(with.*|python|group|extra|package|project|directory|env-file|from|name|spec)"
_VALUED_FOR = {
    "time": r"-[fo]",
    "timeout": r"-[sk]|--(signal|kill-after)",
    "sudo": r"-[ugDC]|--(user|group)",
    "xargs": r"-[nIPLda]",
    "dotenv": r"-[ef]",
}
_CONTAINER = re.compile(r"(docker|podman|nerdctl)([ -]compose( -[fp] \S+)*| container)? (run|exec) ")
_CONTAINER_VALUED = (
    r"-[evwupl]|--(env|env-file|volume|mount|workdir|user|publish|name|network|platform|entrypoint)"
)
_AFTER_DASHES = ("kubectl", "oc", "op", "doppler", "infisical", "aws-vault", "mise", "devbox", "retry")


def unwrapped(words: list[str]) -> tuple[list[str], set[str]]:
    """The command that is started in the end, and the names of the wrappers around it."""
    names = set()
    while words and (wrapper := _WRAPPERS.match(" ".join([posixpath.basename(words[0]), *words[1:3]]))):
        if words[:2] in (["command", "-v"], ["command", "-V"]):
            break
        name, *more = wrapper[1].split()
        names.add(name)
        words = _past_options(words[1 + len(more) :], _VALUED_FOR.get(name, _VALUED), r"-|\w+=|[\d.]+[smh]?$")
    return words, names


def carried(words: list[str]) -> str:
    """The script that a command hands to another shell, container or machine, if it does."""
    name, rest = posixpath.basename(words[0]), words[1:]
    if container := _CONTAINER.match(" ".join([name, *rest])):
        return shlex.join(_past_options(words[len(container[0].split()) :], _CONTAINER_VALUED)[1:])
    if name == "ssh":
        return " ".join(_past_options(rest, r"-[ipolFJLR]")[1:])
    if name == "flock":
        rest = _past_options(rest, r"-[wE]")[1:]
        return " ".join(rest[1:]) if rest[:1] == ["-c"] else shlex.join(rest)
    if name in ("su", "nix-shell"):
        return next((rest[at + 1] for at, word in enumerate(rest[:-1]) if word in ("-c", "--run")), "")
    if name in _AFTER_DASHES and "--" in rest:
        return shlex.join(rest[rest.index("--") + 1 :])
    return " ".join(rest) if name == "eval" else ""


def _past_options(words: list[str], valued: str, option: str = "-") -> list[str]:
    while words and re.match(option, words[0]):
        words = words[2:] if re.fullmatch(valued, words[0]) else words[1:]
    return words
