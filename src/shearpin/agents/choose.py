"""From a spec to an agent that is there to be started."""

import difflib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from shearpin.agents.claude import CLAUDE
from shearpin.agents.codex import CODEX
from shearpin.agents.command import CommandAgent
from shearpin.agents.preset import Preset, PresetAgent
from shearpin.agents.protocol import Agent
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import AgentSpec
from shearpin.core.text import one_line

PRESETS = {preset.name: preset for preset in (CLAUDE, CODEX)}
"""In order of preference."""
ANSWER_TIMEOUT = 10.0
"""Seconds that a program gets to answer a question about itself."""

_SHELL_SYNTAX = re.compile(r"[;&|<>()`\n]")
_LITERAL_WORD = re.compile(r"[\w./+@ -]+")


def choose(spec: AgentSpec, env: Mapping[str, str], cwd: Path) -> Agent:
    """The agent that the spec names or, when it names none, the first one that is installed."""
    if spec.command:
        if program := _missing_program(spec.command, env, cwd):
            raise MachineError(
                f"the agent command cannot start: {program} was not found. Install it, or correct --agent-cmd"
            )
        return CommandAgent(spec.command)
    candidates = [_named(spec.use)] if spec.use else list(PRESETS.values())
    for preset in candidates:
        if program := _find(preset.name, env):
            return PresetAgent(preset, program, spec)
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


def _named(name: str) -> Preset:
    if name in PRESETS:
        return PRESETS[name]
    nearest = difflib.get_close_matches(name.lower(), PRESETS, n=1)
    guess = f'; did you mean "{nearest[0]}"?' if nearest else "."
    raise UsageError(
        f'unknown agent "{one_line(name)}"{guess} '
        f"The agents are {', '.join(PRESETS)}, or any command with --agent-cmd"
    )


def _find(program: str, env: Mapping[str, str]) -> str | None:
    found = shutil.which(program, path=env.get("PATH", os.defpath))
    # Absolute, because it will be started from another folder.
    return found and os.path.abspath(found)


def _version(program: str, env: Mapping[str, str]) -> str | None:
    try:
        answer = _ask([program, "--version"], env)
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.search(rb"\d+\.\d+[\w.+-]*", answer.stdout)
    return version[0].decode() if version and answer.returncode == 0 else None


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
    try:
        # Only the shell knows its builtins and keywords.
        known = _ask(["/bin/sh", "-c", 'command -v -- "$1"', "sh", program], env, cwd).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if known else program


def _ask(
    argv: list[str], env: Mapping[str, str], cwd: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=ANSWER_TIMEOUT
    )
