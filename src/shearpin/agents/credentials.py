"""Work out which credentials an agent needs, so that the sandbox can hide all the others.

An agent needs its login, and the credentials of the cloud that it is set to use. The cloud is found by
searching a few clues for words such as "bedrock": the agent's billing, the spec's model and arguments, and the
variables and files that choose that agent's model. Another agent's settings are never a clue.

The program given to `--agent-cmd` or `--acp` may be a script that starts any agent. So a program that is not
a known agent may read every agent's login. The variables of every agent are then searched for clues, because
the script inherits them, but no settings file is searched. A command from `--agent-cmd` may read every login
even if its program is known.
"""

import re
import shlex
from collections.abc import Mapping

from shearpin.agents.choose import PRESETS, find_program_name, identify_acp_agent
from shearpin.agents.preset import Preset
from shearpin.agents.protocol import Agent
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import KnownAgent
from shearpin.system.user_files import read_text_or_empty

_MAX_SETTINGS_BYTES = 1_000_000
# If a clue has one of these words, the agent needs that cloud's credentials.
_CLOUD_WORDS = {
    "aws": "bedrock|sagemaker|mantle|_aws|aws account",
    "google": "vertex|google[ _]cloud",
    "azure": "azure|foundry",
    "github copilot": "github.copilot",
}
# A cloud switch is a variable that makes an agent use a cloud.
_ANY_CLOUD_SWITCH = "|".join(
    preset.cloud_variable_pattern for preset in PRESETS.values() if preset.cloud_variable_pattern
)
# In a command, the only clues are a cloud switch and the provider in `--model PROVIDER/NAME`. Other words may
# be paths or prose.
_CLUE_IN_COMMAND = re.compile(rf"""(?:{_ANY_CLOUD_SWITCH})=|(?:--model|-m)[= ]+["']?[\w-]+/""")
# Matches `model: X`, `"small_model": "X"`, `model_provider = "X"` or `"defaultProvider": "X"`, and captures X.
_MODEL_SETTING = re.compile(
    r"""^[\s{,"'-]*(?:(?:\w+[_-])?model(?:_provider)?|defaultProvider)["']?\s*[:=](.*)""", re.MULTILINE
)
_COMMAND_SEPARATOR = re.compile(r"[;&|\n]")


def find_needed_providers(agent: Agent, spec: AgentSpec, env: Mapping[str, str]) -> set[str]:
    """Return the names of the agents and clouds whose credentials this agent logs in with."""
    if agent.name == "builtin":
        return set()
    clues = [agent.billing(env) or "", spec.model or "", *spec.args]
    clues += _CLUE_IN_COMMAND.findall(spec.command or spec.acp or "")
    started = _find_started_agent(agent, spec)
    if started and (preset := PRESETS.get(started.name)):
        clues += _read_variable_clues(preset, env)
        clues += _read_file_clues(preset, env)
    else:
        for candidate in PRESETS.values():
            clues += _read_variable_clues(candidate, env)

    providers = set(KNOWN_AGENTS)
    if started and not spec.command:
        providers = {started.name}
    text = " ".join(clues).lower()
    return providers | {cloud for cloud, words in _CLOUD_WORDS.items() if re.search(words, text)}


def _find_started_agent(agent: Agent, spec: AgentSpec) -> KnownAgent | None:
    """Return the known agent that will run, or None if any program could run."""
    if agent.name in KNOWN_AGENTS:
        return KNOWN_AGENTS[agent.name]
    try:
        words = shlex.split(spec.acp or spec.command or "")
    except ValueError:
        return None
    if spec.acp:
        served, _dialect = identify_acp_agent(words)
        return served
    if _COMMAND_SEPARATOR.search(spec.command or ""):
        return None
    program = find_program_name(words)
    for preset in PRESETS.values():
        if program in (preset.name, preset.agent.package):
            return preset.agent
    return None


def _read_variable_clues(preset: Preset, env: Mapping[str, str]) -> list[str]:
    """Return the values of the preset's model variables, and the names of its cloud switches that are on."""
    clues = [env.get(name, "") for name in preset.model_variables]
    if preset.cloud_variable_pattern:
        for name, value in env.items():
            if re.fullmatch(preset.cloud_variable_pattern, name) and value.lower() not in ("", "0", "false"):
                clues.append(name)
    return clues


def _read_file_clues(preset: Preset, env: Mapping[str, str]) -> list[str]:
    """Return the models that the preset's settings files name."""
    clues = []
    for folder in preset.agent.locate_folders(env):
        for name in preset.model_files:
            clues += _MODEL_SETTING.findall(read_text_or_empty(folder / name, _MAX_SETTINGS_BYTES))
    return clues
