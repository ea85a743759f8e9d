"""This is the preset for GitHub's Copilot CLI.

Its output does not show what a turn spends. That comes from the log that it keeps of each session. Neither
says when the plan's own credits have run out and paid ones are in use, so every turn counts as billed.
"""

import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.log_follower import LogFollower
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.agents.preset import GUARDED_PROVIDERS, LaunchAdditions, Preset
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core.errors import UsageError
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.files import read_untrusted
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import Dialect

AGENT = KNOWN_AGENTS["copilot"]
TOOL_SUBJECTS = ("path", "command", "pattern", "url", "query", "description")
"""The arguments that say what a tool call works on."""
NANO_CREDITS_PER_USD = 10**11
"""Copilot counts in billionths of an AI credit, and a credit costs one cent."""
SESSION_FILE = "copilot-session.json"
"""This file in the exchange folder holds the id of the turn's session, by which the reader finds its log."""
OWN_SERVER = "COPILOT_PROVIDER_BASE_URL"
"""With this variable, Copilot CLI uses the user's own model server and key, and not GitHub's."""
_MAX_SESSION_FILE_BYTES = 1000
_NO_LOGIN_NOTICE = "No authentication information found"


class CopilotReader(PresetTranscript):
    program = "copilot"
    login_advice = (
        'Set COPILOT_GITHUB_TOKEN to a token with the "Copilot Requests" permission, because the sandbox hides '
        "GH_TOKEN and the keyring. For a server of your own, set a valid COPILOT_PROVIDER_API_KEY"
    )

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._meter = UsageMeter()
        self._log: LogFollower | None = None
        self._last_tool_and_subject = ("", "")
        self._failed_call = JsonObject()

    def usage(self) -> Usage:
        if self._log is None and self._has_seen_event:
            self._log = LogFollower(_locate_session_log(self._turn))
        if self._log:
            for record in self._log.read_new_records():
                if record.text("type") == "session.usage_record":
                    self._meter.record(record.text("id"), _make_request(record["data"]["usage"]))
        return self._meter.usage()

    def _handle_event(self, event: JsonObject) -> None:
        data = event["data"]
        match event.text("type"):
            case "assistant.turn_start":
                self._set_activity("Thinking")
            case "assistant.message_start":
                self._text_monitor.begin()
            case "assistant.message_delta":
                self._text_monitor.add(data.text("deltaContent"))
            case "assistant.message":
                self._note_answer()
                self._set_last_words(data.text("content"))
            case "tool.execution_start":
                self._last_tool_and_subject = (
                    data.text("toolName"),
                    data["arguments"].first_text(*TOOL_SUBJECTS),
                )
                self._set_activity(*self._last_tool_and_subject)
            case "tool.execution_complete" if data["error"].text("code") == "denied":
                self._note_denial(*self._last_tool_and_subject)
            case "model.call_failure":
                self._failed_call = data
            case "assistant.turn_retry" if self._failed_call.count("statusCode") != 401:
                # The cause of a 401 is left out, since it may quote the key.
                self._note_retry(self._failed_call.text("errorMessage") or data.text("reason"))
            case "session.error" if not event.text("agentId"):
                # An event with an agent's id comes from a sub-agent, whose failure does not end the turn.
                self._handle_error(data)

    def _handle_error(self, error: JsonObject) -> None:
        kind, cause, status = error.text("errorType"), error.text("message"), error.count("statusCode")
        if status == 401:
            self._note_failed_login()
        elif kind == "quota":
            self._note_failure(cause, "quota", _find_reset_time(self._failed_call["quotaSnapshots"]))
        elif status or self._retrying:
            self._note_failure(cause, self._classify_status(status))
        else:
            self._note_failure(cause, "unknown")

    def _handle_exit(self, status: int | None) -> None:
        if status and _NO_LOGIN_NOTICE in self._stderr.get_raw_text():
            self._note_failed_login()


def _locate_session_log(turn: Turn) -> Path:
    session = JsonObject.parse(read_untrusted(turn.exchange / SESSION_FILE, _MAX_SESSION_FILE_BYTES))
    # Only letters, digits and hyphens are kept, because the agent can write the file.
    name = "".join(character for character in session.text("id") if character.isalnum() or character == "-")
    return turn.written_at(AGENT.folder.locate(turn.env)) / "session-state" / name / "events.jsonl"


def _make_request(usage: JsonObject) -> ModelRequest:
    """Convert Copilot's counts. Its input count includes the tokens read from the cache and written to it."""
    cache_read, cache_write = usage.count("cacheReadTokens") or 0, usage.count("cacheWriteTokens") or 0
    nano_credits = usage["copilotUsage"].count("totalNanoAiu")
    if usage.flag("isByok"):
        # The user's own key paid, so credits say nothing about the cost.
        nano_credits = None
    return ModelRequest(
        f"{usage.text('modelProvider')}/{usage.text('model')}",
        uncached_input=max((usage.count("inputTokens") or 0) - cache_read - cache_write, 0),
        cache_read=cache_read,
        cache_write=cache_write,
        output=usage.count("outputTokens") or 0,
        cost=None if nano_credits is None else nano_credits / NANO_CREDITS_PER_USD,
    )


def _find_reset_time(quotas: JsonObject) -> float | None:
    """Return the time at which the first of the spent quotas is renewed."""
    times = []
    for quota in (quotas[name] for name in quotas.names()):
        if quota.fraction("remainingPercentage", 100) == 0:
            with suppress(ValueError):
                times.append(datetime.fromisoformat(quota.text("resetDate")).timestamp())
    return min(times, default=None)


def _describe_billing(env: Mapping[str, str], model: str | None) -> str | None:
    if not env.get(OWN_SERVER):
        return "your GitHub Copilot account's AI credits"
    if env.get("COPILOT_PROVIDER_API_KEY"):
        return account.describe_api_key("COPILOT_PROVIDER_API_KEY")
    return None


def _get_guard_variable(env: Mapping[str, str]) -> str | None:
    return GUARDED_PROVIDERS.get(env.get("COPILOT_PROVIDER_TYPE") or "openai")


def _find_endpoints(env: Mapping[str, str]) -> Mapping[str, str]:
    variable = _get_guard_variable(env)
    if not env.get(OWN_SERVER) or not variable:
        raise UsageError(
            f"[guard] works for copilot only with an OpenAI or Anthropic server in {OWN_SERVER}; or remove [guard]"
        )
    return {variable: env[OWN_SERVER]}


def _note_first_launch(turn: Turn) -> None:
    """Write the file that Copilot CLI makes at its first launch.

    The sandbox on macOS forbids that write, and Copilot CLI would then exit.
    """
    folder = AGENT.folder.locate(turn.env)
    is_shared_with_user = turn.written_at(folder) == folder
    if turn.sandboxed and is_shared_with_user:
        folder.mkdir(parents=True, exist_ok=True)
        config = folder / "config.json"
        with suppress(FileExistsError):
            # A login is stored in this file later, so only the user may read it.
            config.touch(mode=0o600, exist_ok=False)
            # Copilot CLI rewrites a time that is in any other form.
            config.write_text(json.dumps({"firstLaunchAt": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}.000Z"}))


def _prepare(turn: Turn) -> LaunchAdditions:
    _note_first_launch(turn)
    session = str(uuid.uuid4())
    (turn.exchange / SESSION_FILE).write_text(json.dumps({"id": session}))
    env = {}
    if turn.guarded and (variable := _get_guard_variable(turn.env)):
        env[OWN_SERVER] = turn.env[variable]
    return LaunchAdditions((f"--session-id={session}",), env)


PRESET = Preset(
    agent=AGENT,
    install="npm install -g @github/copilot",
    reader=CopilotReader,
    billing=_describe_billing,
    prepare=_prepare,
    endpoints=_find_endpoints,
    flags=(
        *("--output-format=json", "--no-ask-user", "--no-auto-update", "--no-remote-export"),
        # Copilot's built-in GitHub tools act with the user's login, and could push or merge.
        "--disable-builtin-mcps",
    ),
    # Tools need no approval, but paths outside the allowed folders and URLs are still refused.
    confinement=("--allow-all-tools",),
    # Inside Shearpin's sandbox, all paths and URLs are allowed too, because the sandbox sets its own limits
    # on them.
    confinement_when_sandboxed=("--allow-all",),
    confinement_flags=("--allow-all", "--yolo", "--allow-all-tools", "--allow-tool", "--assisted-approval"),
    folder_flag="--add-dir",
    # Copilot CLI sets these variables for the commands that it runs. They are removed before it starts, or it
    # would act as a sub-process of another Copilot CLI.
    session_variables=(
        "COPILOT_AGENT_SESSION_ID",
        "COPILOT_CLI",
        "COPILOT_CLI_BINARY_VERSION",
        "COPILOT_CLI_RESOLVED_DIST_DIR",
        "COPILOT_LOADER_PID",
    ),
    acp=Dialect(programs=("copilot",), env={"COPILOT_AUTO_UPDATE": "false"}),
)
