"""This package lists the agents that `--agent` takes, with the files that each agent keeps.

The sandbox, the redactor, the judge and the audit derive their lists from these records. The records are
in this layer because the sandbox, the redactor and the judge may not import `agents`.
"""

from shearpin.system.known_agents.over_acp import ACP_AGENTS
from shearpin.system.known_agents.with_presets import PRESET_AGENTS

KNOWN_AGENTS = {agent.name: agent for agent in (*PRESET_AGENTS, *ACP_AGENTS)}
