"""From a spec to an agent that is there to be started."""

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

PRESETS: dict[str, Preset] = {
    name: import_module(f"{presets.__name__}.{name}").PRESET for name in KNOWN_AGENTS
}
"""In order of preference."""
BUILTIN = "builtin"
ANSWER_TIMEOUT = 20.0
"""Seconds that a program gets to answer a question about itself."""

_LAUNCHERS = ("npx", "bunx", "env")
_SHELL_SYNTAX = re.compile(r"[;&|<>()`\n]")
_LITERAL_WORD = re.compile(r"[\w./+@ -]+")


def choose(spec: AgentSpec, env: Mapping[str, str], cwd: Path, *, sandboxed: bool = False) -> Agent:
    """The agent that the spec names or, when it names none, the first one that is installed."""
    # Imported here because they need extras, which are slow to load and may not be installed.
    if spec.acp:
        from shearpin.agents import acp

        return acp.create(spec, env, cwd)
    if spec.use == BUILTIN:
        from shearpin.agents import builtin

        return builtin.create(spec, env)
    if spec.command:
        if program := _missing_program(spec.command, env, cwd):
            raise MachineError(
                f"the agent command cannot start: {program} was not found. Install it, or correct --agent-cmd"
            )
        return CommandAgent(spec.command, presets=tuple(PRESETS.values()))
    candidates = [_named(spec.use)] if spec.use else list(PRESETS.values())
    for preset in candidates:
        if program := _find(preset.name, env):
            agent = PresetAgent(preset, program, spec)
            if not sandboxed:
                _try_sandbox(agent, env)
            return agent
    if spec.use:
        raise MachineError(f"{spec.use} is not on PATH. Install it with `{candidates[0].install}`")
    raise UsageError(
        f"no coding agent is installed (looked for {', '.join(PRESETS)} on PATH). "
        "Use any command as the agent with --agent-cmd, or see a whole run without one: `shearpin demo`"
    )


def installed(env: Mapping[str, str]) -> list[tuple[str, str | None, str | None]]:
    """Each preset's name, path and version. No model is called."""
    paths = {name: _find(name, env) for name in PRESETS}
    return [(name, path, path and _version(path, env)) for name, path in paths.items()]


def find_program_name(command: Sequence[str]) -> str:
    """Find the program that a command starts: NAME, also in `npx -y @scope/NAME@VERSION` and `env A=1 NAME`."""
    for word in command:
        if word.startswith("-") or "=" in word:
            continue
        name = Path(word).name.partition("@")[0]
        if name not in _LAUNCHERS:
            return name
    return ""


def find_acp_preset(command: Sequence[str]) -> Preset | None:
    """Find the preset of the agent that this command serves over ACP."""
    program = find_program_name(command)
    for preset in PRESETS.values():
        if program in preset.acp.programs:
            return preset
    return None


def _named(name: str) -> Preset:
    if name in PRESETS:
        return PRESETS[name]
    names = [*PRESETS, BUILTIN]
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    guess = f'; did you mean "{nearest[0]}"?' if nearest else "."
    raise UsageError(
        f'unknown agent "{one_line(name)}"{guess} '
        f"The agents are {', '.join(names)}, or any command with --agent-cmd"
    )


def _find(program: str, env: Mapping[str, str]) -> str | None:
    found = shutil.which(program, path=env.get("PATH", os.defpath))
    # Absolute, because it will be started from another folder.
    return found and os.path.abspath(found)


def _version(program: str, env: Mapping[str, str]) -> str | None:
    answer = _ask([program, "--version"], env)
    version = re.search(r"\d+\.\d+[\w.+-]*", answer.stdout) if answer and answer.returncode == 0 else None
    return version[0] if version else None


def _try_sandbox(agent: PresetAgent, env: Mapping[str, str]) -> None:
    trial = agent.preset.sandbox_trial
    if not trial or not agent.confined:
        return
    # Not in the user's checkout, where a sandbox would make its mount points.
    with tempfile.TemporaryDirectory() as folder:
        answer = _ask([agent.program, *trial.args], env, Path(folder))
    if answer and answer.returncode and (refusal := re.search(trial.refusal, answer.stderr, re.MULTILINE)):
        raise MachineError(
            f"{agent.name} cannot start its sandbox here ({one_line(refusal[0])}). If this machine is "
            f'itself a sandbox, put args = ["{trial.off}"] under [agent] in the spec'
        )


def _missing_program(command: str, env: Mapping[str, str], cwd: Path) -> str | None:
    """The program of a simple command, if it plainly is not there. Any doubt is left to the first turn."""
    if _SHELL_SYNTAX.search(command):
        return None
    try:
        program = shlex.split(command)[0]
    except (ValueError, IndexError):
        return None
    if not _LITERAL_WORD.fullmatch(program):
        return None
    if "/" in program:
        return None if os.path.lexists(cwd / program) else program
    # Only the shell knows its builtins and keywords.
    answer = _ask(["/bin/sh", "-c", 'command -v -- "$1"', "sh", program], env, cwd)
    return program if answer and answer.returncode else None


def _ask(
    argv: list[str], env: Mapping[str, str], cwd: Path | None = None
) -> subprocess.CompletedProcess[str] | None:
    """A program's answer, or None if it did not start or finish."""
    try:
        return subprocess.run(
            argv, env=env, cwd=cwd, input="", capture_output=True, errors="replace", timeout=ANSWER_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
