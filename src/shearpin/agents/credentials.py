"""Which credentials an agent needs, so that the sandbox can hide all the others."""

import re
from collections.abc import Mapping

from shearpin.agents.choose import PRESETS
from shearpin.agents.protocol import Agent
from shearpin.core.spec import AgentSpec
from shearpin.system.user_files import text_of

_SETTINGS_LIMIT = 1_000_000
# A model's name, an argument, a setting or a variable that has one of these words chooses that cloud.
_CLOUDS = {
    "aws": "bedrock|sagemaker|mantle|_aws|aws account",
    "google": "vertex|google[ _]cloud",
    "azure": "azure|foundry",
}
_CLOUD_SWITCH = re.compile(
    "|".join(preset.cloud_switch for preset in PRESETS.values() if preset.cloud_switch)
)
# In a command, only a switch or the provider in `--model PROVIDER/NAME` counts. Other words may be paths or prose.
_CLUE_IN_COMMAND = re.compile(rf"""(?:{_CLOUD_SWITCH.pattern})=|(?:--model|-m)[= ]+["']?[\w-]+/""")
_MODEL_VARIABLES = [name for preset in PRESETS.values() for name in preset.model_variables]
_MODEL_SETTING = re.compile(r"""^[\s{,"'-]*(?:\w+[_-])?model(?:_provider)?["']?\s*[:=](.*)""", re.MULTILINE)
_MODEL_FILES = [name for preset in PRESETS.values() for name in preset.model_files]


def needed_providers(agent: Agent, spec: AgentSpec, env: Mapping[str, str]) -> set[str]:
    """The names of the agents and clouds whose credentials this agent logs in with."""
    if agent.name == "builtin":
        return set()
    clues = [agent.billing(env) or "", spec.model or "", *spec.args, *_chosen_by_variables(env)]
    if preset := PRESETS.get(agent.name):
        logins = {preset.name}
        for folder in preset.settings(env):
            texts = (text_of(folder / name, _SETTINGS_LIMIT) for name in _MODEL_FILES)
            clues += (model for text in texts for model in _MODEL_SETTING.findall(text))
    else:
        # A command may start any of the agents.
        logins = set(PRESETS)
        clues += _CLUE_IN_COMMAND.findall(spec.command or spec.acp or "")
    said = " ".join(clues).lower()
    return logins | {cloud for cloud, words in _CLOUDS.items() if re.search(words, said)}


def _chosen_by_variables(env: Mapping[str, str]) -> list[str]:
    switches = [
        name for name in env if _CLOUD_SWITCH.fullmatch(name) and env[name].lower() not in ("", "0", "false")
    ]
    return [*switches, *(env.get(name, "") for name in _MODEL_VARIABLES)]
