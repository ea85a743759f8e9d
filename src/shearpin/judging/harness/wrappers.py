"""This module sees through programs whose job is to start another, such as `env`, `npx` and `docker run`."""

import posixpath
import re
import shlex

_WRAPPERS = re.compile(
    r"(env|time|timeout|nice|exec|command|xargs|xvfb-run|cross-env|dotenv|npx|bunx|pnpx|uvx|c8|nyc"
    r"|sudo|doas|nohup|setsid|stdbuf|chronic|unbuffer|caffeinate|corepack"
    r"|(uv|poetry|pipenv|pdm|hatch|pixi|rye|pipx|conda|mamba|micromamba) run|uv tool run"
    r"|(npm|pnpm|yarn|bundle) exec|(pnpm|yarn) dlx|(npm|bun) x)( |$)"
)
_OPTIONS_WITH_VALUE = (
    r"-[nupC]|--(with.*|python|group|extra|package|project|directory|env-file|from|name|spec)"
)
_OPTIONS_WITH_VALUE_BY_WRAPPER = {
    "time": r"-[fo]",
    "timeout": r"-[sk]|--(signal|kill-after)",
    "sudo": r"-[ugDC]|--(user|group)",
    "xargs": r"-[nIPLda]",
    "dotenv": r"-[ef]",
}
_CONTAINER = re.compile(r"(docker|podman|nerdctl)([ -]compose( -[fp] \S+)*| container)? (run|exec) ")
_CONTAINER_OPTIONS_WITH_VALUE = (
    r"-[evwupl]|--(env|env-file|volume|mount|workdir|user|publish|name|network|platform|entrypoint)"
)
_RUNS_COMMAND_AFTER_DASHES = (
    "kubectl",
    "oc",
    "op",
    "doppler",
    "infisical",
    "aws-vault",
    "mise",
    "devbox",
    "retry",
)


def strip_wrappers(words: list[str]) -> tuple[list[str], set[str]]:
    """Return the command that is started in the end, and the names of the wrappers around it."""
    names = set()
    while words and (wrapper := _WRAPPERS.match(" ".join([posixpath.basename(words[0]), *words[1:3]]))):
        if words[:2] in (["command", "-v"], ["command", "-V"]):
            break
        name, *subcommands = wrapper[1].split()
        names.add(name)
        words = _skip_options(
            words[1 + len(subcommands) :],
            _OPTIONS_WITH_VALUE_BY_WRAPPER.get(name, _OPTIONS_WITH_VALUE),
            r"-|\w+=|[\d.]+[smh]?$",
        )
    return words, names


def find_inner_script(words: list[str]) -> str:
    """Return the script that a command hands to another shell, container or machine, or an empty string."""
    name, rest = posixpath.basename(words[0]), words[1:]
    if container := _CONTAINER.match(" ".join([name, *rest])):
        return shlex.join(
            _skip_options(words[len(container[0].split()) :], _CONTAINER_OPTIONS_WITH_VALUE)[1:]
        )
    if name == "ssh":
        return " ".join(_skip_options(rest, r"-[ipolFJLR]")[1:])
    if name == "flock":
        rest = _skip_options(rest, r"-[wE]")[1:]
        if rest[:1] == ["-c"]:
            return " ".join(rest[1:])
        return shlex.join(rest)
    if name in ("su", "nix-shell"):
        return next((rest[index + 1] for index, word in enumerate(rest[:-1]) if word in ("-c", "--run")), "")
    if name in _RUNS_COMMAND_AFTER_DASHES and "--" in rest:
        return shlex.join(rest[rest.index("--") + 1 :])
    if name == "eval":
        return " ".join(rest)
    return ""


def _skip_options(words: list[str], option_with_value: str, option: str = "-") -> list[str]:
    while words and re.match(option, words[0]):
        length = 2 if re.fullmatch(option_with_value, words[0]) else 1
        words = words[length:]
    return words
