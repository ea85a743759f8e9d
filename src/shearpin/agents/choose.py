"""This module turns a spec's `[agent]` settings into an agent, after checking that it can be started."""

import difflib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

from shearpin.agents import presets
from shearpin.agents.command import CommandAgent
from shearpin.agents.preset import Preset, PresetAgent
from shearpin.agents.protocol import Agent
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import AgentSpec
from shearpin.core.text import one_line
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.over_acp import ACP_AGENTS
from shearpin.system.known_agents.record import Dialect, KnownAcpAgent, KnownAgent
from shearpin.system.known_agents.with_presets import PRESET_AGENTS

PRESETS: dict[str, Preset] = {
    agent.name: import_module(f"{presets.__name__}.{agent.name}").PRESET for agent in PRESET_AGENTS
}
"""The presets by name, in order of preference. A preset is an agent whose own output Shearpin reads."""
BUILTIN = "builtin"
ANSWER_TIMEOUT = 20.0
"""Seconds that a program gets to answer a question about itself."""

_LAUNCHERS = ("npx", "bunx", "env")
_SHELL_SYNTAX = re.compile(r"[;&|<>()`\n]")
_LITERAL_WORD = re.compile(r"[\w./+@ -]+")


def choose_agent(spec: AgentSpec, env: Mapping[str, str], cwd: Path, *, sandboxed: bool = False) -> Agent:
    """Return the agent that the spec names or, if it names none, the first preset that is installed."""
    # These agents are imported here because they need extras, which are slow to load and may be missing.
    if isinstance(named := KNOWN_AGENTS.get(spec.use or ""), KnownAcpAgent):
        from shearpin.agents import acp

        if not _find_program(named.command[0], env):
            raise MachineError(f"{named.command[0]} is not on PATH. {named.install}")
        return acp.create_named(named, spec)
    if spec.acp:
        from shearpin.agents import acp

        return acp.create(spec, env, cwd)
    if spec.use == BUILTIN:
        from shearpin.agents import builtin

        return builtin.create(spec, env)
    if spec.command:
        if program := _find_missing_program(spec.command, env, cwd):
            raise MachineError(
                f"the agent command cannot start: {program} was not found. Install it, or correct --agent-cmd"
            )
        return CommandAgent(spec.command, known_agents=tuple(KNOWN_AGENTS.values()))
    candidates = list(PRESETS.values())
    if spec.use:
        candidates = [_get_preset(spec.use)]
    for preset in candidates:
        if program := _find_program(preset.name, env):
            agent = PresetAgent(preset, program, spec)
            if not sandboxed:
                _try_sandbox(agent, env)
            return agent
    if spec.use:
        raise MachineError(f"{spec.use} is not on PATH. Install it with `{candidates[0].install}`")
    raise UsageError(
        f"no coding agent is installed (looked for {', '.join(PRESETS)} on PATH). "
        "Name another with --agent, use any command as the agent with --agent-cmd, "
        "or see a whole run without one: `shearpin demo`"
    )


def list_installed_agents(env: Mapping[str, str]) -> list[tuple[str, str | None, str | None]]:
    """Return each preset's name, path and version. The last two are None if it is missing. No model is called."""
    paths = {name: _find_program(name, env) for name in PRESETS}
    return [(name, path, path and _read_version(path, env)) for name, path in paths.items()]


def list_installed_acp_agents(env: Mapping[str, str]) -> dict[str, str]:
    """Return the path of each agent without a preset that is installed, by its name."""
    return {agent.name: path for agent in ACP_AGENTS if (path := _find_program(agent.command[0], env))}


def find_program_name(command: Sequence[str]) -> str:
    """Find the program that a command starts: NAME, also in `npx -y @scope/NAME@VERSION` and `env A=1 NAME`."""
    for word in command:
        if word.startswith("-") or "=" in word:
            continue
        name = Path(word).name.partition("@")[0]
        if name not in _LAUNCHERS:
            return name
    return ""


def identify_acp_agent(command: Sequence[str]) -> tuple[KnownAgent | None, Dialect]:
    """Return the agent that a command starts, and how that agent departs from the Agent Client Protocol
    (ACP).

    For an unknown command, the agent is None and is assumed to follow the protocol.
    """
    program = find_program_name(command)
    candidates = [(preset.agent, preset.acp) for preset in PRESETS.values()]
    candidates += [(agent, agent.dialect) for agent in ACP_AGENTS]
    for agent, dialect in candidates:
        if program in dialect.programs:
            return agent, dialect
    return None, Dialect()


def _get_preset(name: str) -> Preset:
    if name in PRESETS:
        return PRESETS[name]
    names = [*KNOWN_AGENTS, BUILTIN]
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    guess = f'; did you mean "{nearest[0]}"?' if nearest else "."
    raise UsageError(
        f'unknown agent "{one_line(name)}"{guess} '
        f"The agents are {', '.join(names)}, or any command with --agent-cmd"
    )


def _find_program(program: str, env: Mapping[str, str]) -> str | None:
    """Return a program's path. It is absolute, because the program will be started from another folder."""
    if path := shutil.which(program, path=env.get("PATH", os.defpath)):
        return os.path.abspath(path)
    return None


def _read_version(program: str, env: Mapping[str, str]) -> str | None:
    process = _run_briefly([program, "--version"], env)
    if not process or process.returncode != 0:
        return None
    if version := re.search(r"\d+\.\d+[\w.+-]*", process.stdout):
        return version[0]
    return None


def _try_sandbox(agent: PresetAgent, env: Mapping[str, str]) -> None:
    """Raise an error if the agent will use a sandbox of its own, and that sandbox cannot start here."""
    trial = agent.preset.sandbox_trial
    if not trial or not agent.confined:
        return
    # Use a temporary folder, because a sandbox would create its mount points in the user's checkout.
    with tempfile.TemporaryDirectory() as folder:
        process = _run_briefly([agent.program, *trial.args], env, Path(folder))
    if process and process.returncode and (refusal := re.search(trial.refusal, process.stderr, re.MULTILINE)):
        raise MachineError(
            f"{agent.name} cannot start its sandbox here ({one_line(refusal[0])}). If this machine is "
            f'itself a sandbox, put args = ["{trial.off_argument}"] under [agent] in the spec'
        )


def _find_missing_program(command: str, env: Mapping[str, str], cwd: Path) -> str | None:
    """Return the program of a simple command if it is plainly missing.

    When in doubt, return None. If the program is missing after all, the first turn will show it.
    """
    if _SHELL_SYNTAX.search(command):
        return None
    try:
        program = shlex.split(command)[0]
    except (ValueError, IndexError):
        return None
    if not _LITERAL_WORD.fullmatch(program):
        return None
    if "/" in program:
        if os.path.lexists(cwd / program):
            return None
        return program
    # Ask the shell rather than search the PATH, because the word may be a builtin or a keyword.
    process = _run_briefly(["/bin/sh", "-c", 'command -v -- "$1"', "sh", program], env, cwd)
    if process and process.returncode:
        return program
    return None


def _run_briefly(
    argv: list[str], env: Mapping[str, str], cwd: Path | None = None
) -> subprocess.CompletedProcess[str] | None:
    """Run a program and return its result, or None if it did not start or did not finish in time."""
    try:
        return subprocess.run(
            argv, env=env, cwd=cwd, input="", capture_output=True, errors="replace", timeout=ANSWER_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
