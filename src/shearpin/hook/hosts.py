"""This module lists the hosts, which are the interactive agents that can run the hook.

Each record says where the host keeps its hooks, and how it is answered.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

EventKind = Literal["start", "prompt", "stop", "settings"]
DEFAULT_TIMEOUT = 600
"""The seconds that `hook install` asks a host to wait for the hook."""


class Host(NamedTuple):
    name: str
    title: str
    settings_file: str
    """The file that holds the project's hooks, relative to the root of the repository."""
    events: Mapping[EventKind, str]
    """The host's name for each event that the hook listens to."""
    timeout_if_unset: float
    """The seconds that the host waits for a hook that names no timeout."""
    activation_step: str
    """What a person must do before the host runs a new hook."""
    has_groups: bool = True
    """True if the settings list groups of hooks under each event.

    Otherwise they list the hooks directly, and the file needs a `version` key.
    """
    command_key: str = "command"
    timeout_key: str = "timeout"
    timeout_units_per_second: int = 1
    allows_comments: bool = False
    reads_byte_order_mark: bool = True
    stop_fields: Mapping[str, object] = {}
    """Further fields for the entry of the stop event."""
    block_fields: Mapping[str, object] = {"decision": "block"}
    """The fixed fields of a reply that sends the agent back to work. The reason goes under `reason_key`."""
    reason_key: str = "reason"
    message_fields: Mapping[str, object] = {}
    """The fixed fields of a reply that only tells the person something. The text goes under `message_key`."""
    message_key: str = "systemMessage"
    prompt_reply: Mapping[str, object] = {}
    """The reply to every prompt event, if the host requires a fixed one."""
    shows_standard_error: bool = False
    """True if a message for the person must go to standard error, because a reply cannot hold one."""


_HOSTS = (
    Host(
        name="claude",
        title="Claude Code",
        settings_file=".claude/settings.json",
        events={
            "stop": "Stop",
            "prompt": "UserPromptSubmit",
            "start": "SessionStart",
            "settings": "ConfigChange",
        },
        timeout_if_unset=600,
        activation_step="start `claude` at the root of the repository",
    ),
    Host(
        name="codex",
        title="Codex",
        settings_file=".codex/hooks.json",
        events={"stop": "Stop", "prompt": "UserPromptSubmit", "start": "SessionStart"},
        timeout_if_unset=600,
        activation_step="start `codex`, and trust the new hooks in /hooks",
        reads_byte_order_mark=False,
    ),
    Host(
        name="gemini",
        title="Gemini CLI",
        settings_file=".gemini/settings.json",
        events={"stop": "AfterAgent", "prompt": "BeforeAgent", "start": "SessionStart"},
        timeout_if_unset=60,
        activation_step="start `gemini` at the root of the repository, and trust the folder",
        timeout_units_per_second=1000,
        block_fields={"decision": "deny"},
        allows_comments=True,
        reads_byte_order_mark=False,
    ),
    Host(
        name="copilot",
        title="Copilot CLI",
        settings_file=".github/hooks/shearpin.json",
        events={"stop": "agentStop", "prompt": "userPromptSubmitted", "start": "sessionStart"},
        timeout_if_unset=30,
        activation_step="start `copilot`, and trust the folder",
        has_groups=False,
        reads_byte_order_mark=False,
        command_key="bash",
        timeout_key="timeoutSec",
        message_fields={"type": "progress"},
        message_key="message",
    ),
    Host(
        name="cursor",
        title="Cursor",
        settings_file=".cursor/hooks.json",
        events={"stop": "stop", "prompt": "beforeSubmitPrompt", "start": "sessionStart"},
        timeout_if_unset=30,
        activation_step="open the root of the repository in Cursor, and trust it",
        # By default Cursor sends an agent back at most 5 times, and its documents say that this limit is for
        # a whole conversation. Raise it, since the hook has its own limit for each turn.
        stop_fields={"loop_limit": 100},
        block_fields={},
        reason_key="followup_message",
        prompt_reply={"continue": True},
        # Cursor's stop event has no message for a person. Its Hooks panel shows standard error.
        shows_standard_error=True,
        has_groups=False,
    ),
)
HOSTS = {host.name: host for host in _HOSTS}
EVENT_KINDS = {name: kind for host in _HOSTS for kind, name in host.events.items()}
"""The kind of each event, by any host's name for it. Cursor and Copilot CLI also run Claude Code's hooks."""


class HookReply(NamedTuple):
    to_agent: str = ""
    """The reason for which the agent is sent back. It is empty if the agent may stop."""
    to_person: str = ""


def format_reply(host: Host, kind: EventKind, reply: HookReply) -> dict[str, object]:
    """Return the JSON object that the host expects on standard output."""
    if kind == "prompt" and host.prompt_reply:
        return dict(host.prompt_reply)
    if reply.to_agent:
        return {**host.block_fields, host.reason_key: reply.to_agent}
    if reply.to_person and not host.shows_standard_error:
        return {**host.message_fields, host.message_key: reply.to_person}
    return {}
