"""This module sees through programs whose job is to start another, such as `env`, `npx` and `docker run`."""

import posixpath
import re
import shlex

from shearpin.core.regex import compile_lazily

_WRAPPERS = compile_lazily(
    r"(env|time|timeout|nice|exec|command|xargs|xvfb-run|cross-env|dotenv|npx|bunx|pnpx|uvx|c8|nyc"
    r"|sudo|doas|nohup|setsid|stdbuf|chronic|unbuffer|caffeinate|corepack"
    r"|(uv|poetry|pipenv|pdm|hatch|pixi|rye|pipx|conda|mamba|micromamba) run|uv tool run"
    r"|(npm|pnpm|yarn|bundle) exec|(pnpm|yarn) dlx|(npm|bun) x)( |$)"
)
"""Matches a wrapper at the start of a command. The first group is its name and subcommands, such as `uv run`."""
_WRAPPER_ARGUMENT = r"-|\w+=|[\d.]+[smh]?$"
"""Matches a word that belongs to the wrapper: an option, `NAME=value`, or a number or duration such as `30s`."""
_OPTIONS_WITH_VALUE = (
    r"-[nupC]|--(with.*|python|group|extra|package|project|directory|env-file|from|name|spec)"
)
"""Matches a wrapper's options that take the next word as their value, unless the wrapper has its own pattern below."""
_OPTIONS_WITH_VALUE_BY_WRAPPER = {
    "time": r"-[fo]",
    "timeout": r"-[sk]|--(signal|kill-after)",
    "sudo": r"-[ugDC]|--(user|group)",
    "xargs": r"-[nIPLda]",
    "dotenv": r"-[ef]",
}
_MANAGER_OPTIONS_WITH_VALUE = {
    "npm": r"-[Cw]|--(prefix|workspace|loglevel)",
    # pnpm's `-w` is not listed, because it selects the workspace's root and takes no value.
    "pnpm": r"-[CF]|--(dir|filter|filter-prod|loglevel|reporter|workspace-concurrency)",
    "yarn": r"--cwd",
    "bun": r"-F|--(cwd|filter)",
    "uv": r"--(directory|project|config-file|cache-dir|color)",
    "poetry": r"-[CP]|--(directory|project)",
    "pipenv": r"--python",
    "pdm": r"-c|--config",
    "hatch": r"-[ep]|--(env|project|config)",
    "pixi": r"--(manifest-path|color)",
}
"""The options that take a value, and that a package manager accepts before its subcommand."""
_CONTAINER = compile_lazily(r"(docker|podman|nerdctl)([ -]compose( -[fp] \S+)*| container)? (run|exec) ")
"""Matches the start of a command such as `docker run` or `docker compose -f FILE exec`."""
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
    # Stop at `command -v NAME`, which only looks a program up.
    while words and words[:2] not in (["command", "-v"], ["command", "-V"]):
        name = posixpath.basename(words[0])
        arguments = _skip_manager_options(name, words[1:])
        wrapper = _WRAPPERS.match(" ".join([name, *arguments[:2]]))
        if not wrapper:
            break
        name, *subcommands = wrapper[1].split()
        names.add(name)
        option_with_value = _OPTIONS_WITH_VALUE_BY_WRAPPER.get(name, _OPTIONS_WITH_VALUE)
        if name in _MANAGER_OPTIONS_WITH_VALUE:
            option_with_value += f"|{_MANAGER_OPTIONS_WITH_VALUE[name]}"
        words = _skip_options(arguments[len(subcommands) :], option_with_value, _WRAPPER_ARGUMENT)
    return words, names


def _skip_manager_options(name: str, arguments: list[str]) -> list[str]:
    """Skip the options that a package manager takes before its subcommand, as in `pnpm --filter web exec vitest`."""
    if name not in _MANAGER_OPTIONS_WITH_VALUE:
        return arguments
    arguments = _skip_options(arguments, _MANAGER_OPTIONS_WITH_VALUE[name])
    if name == "yarn" and arguments[:1] == ["workspace"]:
        return arguments[2:]
    return arguments


def find_inner_script(words: list[str]) -> str:
    """Return the script that a command hands to another shell, container or machine, or an empty string."""
    name, rest = posixpath.basename(words[0]), words[1:]
    # After the options, `[1:]` skips the word before the command: the image, the host or the lock file.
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
    """Drop the leading words that match `option`, and also the word after each one that matches `option_with_value`."""
    while words and re.match(option, words[0]):
        length = 2 if re.fullmatch(option_with_value, words[0]) else 1
        words = words[length:]
    return words
