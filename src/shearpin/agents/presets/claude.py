"""This is the preset for Claude Code.

A plan is a subscription. Its quota is counted in windows, which are spans of time such as five hours.
"""

import json
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.meter import ModelRequest, UsageMeter, sum_usage
from shearpin.agents.preset import LaunchAdditions, Preset
from shearpin.agents.protocol import Quota, Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import Dialect

AGENT = KNOWN_AGENTS["claude"]
# These keys name the four kinds of token in the order of `ModelRequest`: uncached input, cache reads, cache
# writes and output.
MESSAGE_BUCKETS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
RESULT_BUCKETS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
TOOL_SUBJECTS = ("file_path", "notebook_path", "command", "pattern", "url", "query", "description")
"""The arguments that say what a tool call works on. The user is shown the first that the call includes."""
PLAN = "your Claude subscription"
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Vertex AI",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
}
MANAGED_FOLDERS = tuple(map(Path, AGENT.managed_folders))
CREDITS = "overage"
"""The name of the limit on paid credits. It is reported like a window of the plan, but it is not one."""
WINDOWS_FOR_ALL_MODELS = ("five_hour", "seven_day")


class ClaudeReader(PresetTranscript):
    program = "claude"
    login_advice = "Run `claude auth login`, or set a valid ANTHROPIC_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._billed = Usage()
        """The totals from Claude Code's latest result event."""
        self._unbilled = UsageMeter("anthropic")
        """The requests since that event, whose cost is estimated."""
        self._streaming_id = ""
        self._has_key = False
        self._used_credits = False
        self._model = ""
        self._limits = JsonObject()
        self._error = JsonObject()

    def usage(self) -> Usage:
        # Require a quota report as proof of a plan. A missing key is not enough, since gateways and cloud
        # providers use no key either.
        on_plan = self.quota is not None and not self._has_key and not self._used_credits
        return sum_usage(self._billed, self._unbilled.usage()) + Usage(subscription=on_plan)

    def _handle_event(self, event: JsonObject) -> None:
        match event.text("type"), event.text("subtype"):
            case "system", "init":
                self._has_key = event.text("apiKeySource") != "none"
                self._model = event.text("model")
            case "rate_limit_event", _:
                self._handle_rate_limit(event["rate_limit_info"])
            case "system", "api_retry":
                self._handle_api_retry(event)
            case "stream_event", _:
                self._handle_stream_event(event["event"])
            case "assistant", _ if event["message"].text("model") == "<synthetic>":
                # Claude Code wrote this message itself, as it does to report an error.
                self._handle_api_error(event)
            case "assistant", _:
                self._handle_message(event["message"])
            case "result", _:
                self._handle_result(event)

    def _handle_rate_limit(self, limits: JsonObject) -> None:
        self._limits = limits
        overage = limits.flag("isUsingOverage") or limits.flag("overageInUse")
        self._used_credits |= overage
        if limits.text("status") == "rejected" and limits.text("rateLimitType") != CREDITS:
            self.quota = Quota(used=1.0, resets_at=limits.timestamp("resetsAt"), overage=overage)
            return
        windows = _list_plan_windows(limits, self._model)
        fullest = max(windows, key=lambda window: window.fraction("utilization") or 0, default=JsonObject())
        self.quota = Quota(fullest.fraction("utilization"), fullest.timestamp("resetsAt"), overage)

    def _find_reset_time(self) -> float | None:
        """Return when the usage limit ends.

        If both the plan and the paid credits are spent, return when the plan resets, because that comes
        first.
        """
        if self.quota and self.quota.used == 1:
            return self.quota.resets_at
        return self._limits.timestamp("resetsAt")

    def _handle_api_retry(self, event: JsonObject) -> None:
        if event.text("error") != "authentication_failed":
            delay = (event.count("retry_delay_ms") or 0) / 1000
            self._note_retry(event.text("error").replace("_", " "), time.time() + delay)
        elif (event.count("attempt") or 0) > 1:
            # Give up at the second retry, or Claude Code would go on for three minutes. The first retry is
            # allowed because it renews an expired token.
            self._note_failed_login()

    def _handle_api_error(self, event: JsonObject) -> None:
        if event.text("error") == "authentication_failed":
            self._note_failed_login()
        elif event.text("error"):
            # Only remember the error, because Claude Code recovers from some, such as a sub-agent's. The
            # result event shows whether this one was final.
            self._error = event

    def _handle_final_error(self, event: JsonObject) -> None:
        cause = " ".join(block.text("text") for block in event["message"].objects("content"))
        match event.text("error"):
            case "rate_limit" if self._limits.text("status") == "rejected":
                self._note_failure(cause, "quota", self._find_reset_time())
            case "billing_error":
                self._note_failure(cause, "quota")
            case "max_output_tokens" | "invalid_request":
                self._note_failure(cause, "bad request")
            case _:
                self._note_failure(cause, self._classify_status(event.count("api_error_status")))

    def _handle_stream_event(self, event: JsonObject) -> None:
        if event.text("type") == "message_start":
            self._streaming_id = event["message"].text("id")
            self._set_activity("Thinking")
            self._handle_message(event["message"])
        elif event.text("type") == "content_block_start":
            self._text_monitor.begin()
        elif event.text("type") == "content_block_delta":
            self._text_monitor.add(event["delta"].text("text"))
        elif event.text("type") == "message_delta" and (request := self._unbilled.get(self._streaming_id)):
            self._unbilled.record(self._streaming_id, _update_request(request, event["usage"]))

    def _handle_message(self, message: JsonObject) -> None:
        self._note_answer()
        self._error = JsonObject()
        # Record the request under the message's id, so that it counts once. Each block of a message is a
        # separate event that repeats the usage.
        empty_request = ModelRequest(
            message.text("model"), uncached_input=0, cache_read=0, cache_write=0, output=0
        )
        request = _update_request(empty_request, message["usage"])
        self._unbilled.record(message.text("id"), request)
        for block in message.objects("content"):
            if block.text("type") == "text":
                self._set_last_words(block.text("text"))
            elif block.text("type") == "tool_use":
                self._set_activity(block.text("name"), block["input"].first_text(*TOOL_SUBJECTS))

    def _handle_result(self, event: JsonObject) -> None:
        if event.flag("is_error") and self._error:
            self._handle_final_error(self._error)
        for denial in event.objects("permission_denials"):
            self._note_denial(denial.text("tool_name"), denial["tool_input"].first_text(*TOOL_SUBJECTS))
        # Unlike `usage`, `modelUsage` covers sub-agents, side requests and the request that broke a limit.
        models = event["modelUsage"]
        tokens = sum(models[name].count(bucket) or 0 for name in models.names() for bucket in RESULT_BUCKETS)
        # Use the result's totals only if they cover what has been counted already. After a crash
        # they can be zero.
        if tokens >= (self.usage().tokens or 1):
            self._billed = Usage(tokens=tokens, cost=event.cost("total_cost_usd"))
            self._unbilled = UsageMeter("anthropic")


def _list_plan_windows(limits: JsonObject, model: str) -> list[JsonObject]:
    """Return the plan's windows that this model draws on.

    The top level of `limits` also describes one window, the one named by `rateLimitType`. So `limits`
    itself may be in the result.
    """
    named_window, windows = limits.text("rateLimitType"), limits["unifiedWindows"]
    relevant = []
    if named_window != CREDITS:
        relevant.append(limits)
    for name in windows.names():
        for_this_model = name.removeprefix("seven_day_") in model.split("-")
        if name != CREDITS and (name in WINDOWS_FOR_ALL_MODELS or name == named_window or for_this_model):
            relevant.append(windows[name])
    return relevant


def _update_request(request: ModelRequest, usage: JsonObject) -> ModelRequest:
    fresh, cache_read, cache_write, output = (usage.count(bucket) for bucket in MESSAGE_BUCKETS)
    return replace(
        request,
        uncached_input=fresh or request.uncached_input,
        cache_read=cache_read or request.cache_read,
        cache_write=cache_write or request.cache_write,
        output=output or request.output,
    )


def _locate_profile(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or account.find_home(env), ".claude.json")


def _list_settings_files(env: Mapping[str, str]) -> list[Path]:
    """Return the settings files, of which later ones win.

    Claude Code reads a project's shared settings only in the folder in which it starts.
    """
    project = account.list_project_folders(env)
    files = [AGENT.folder.locate(env) / "settings.json"]
    if project:
        root, start_folder = project[0], project[-1]
        files.append(start_folder / ".claude/settings.json")
        files += [folder / ".claude/settings.local.json" for folder in (root, start_folder)]
    for folder in MANAGED_FOLDERS:
        files += [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
    return files


def _read_variables(env: Mapping[str, str]) -> account.AgentVariables:
    variables = account.AgentVariables(env)
    for file in (_locate_profile(env), *_list_settings_files(env)):
        table = account.read_json_file(file)["env"]
        # Claude Code accepts a number or `true` in place of a string.
        variables.override(file, {name: str(value) for name, value in table.raw.items() if value is not None})
    return variables


def _has_plan(env: Mapping[str, str], variables: account.AgentVariables) -> bool:
    return bool(
        variables.get("CLAUDE_CODE_OAUTH_TOKEN")
        or account.read_json_file(AGENT.folder.locate(env) / ".credentials.json")["claudeAiOauth"]
        # On macOS the login is in the keychain, and only the profile shows it.
        or "subscription" in account.read_json_file(_locate_profile(env))["oauthAccount"].text("billingType")
    )


def _describe_billing(env: Mapping[str, str], model: str | None) -> str | None:
    """Return what Claude Code will bill. The sources are tried in Claude Code's own order of preference."""
    variables = _read_variables(env)
    plan = PLAN if _has_plan(env, variables) else None
    for name, cloud in CLOUDS.items():
        if variables.get(name).lower() in ("1", "true", "yes", "on"):
            return f"your {cloud} account"
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if variables.get(name):
            return variables.describe_key(name, plan)
    for file in reversed(_list_settings_files(env)):
        if account.read_json_file(file).text("apiKeyHelper"):
            return account.describe_api_key("its apiKeyHelper setting", plan, file)
    if not plan and account.read_json_file(_locate_profile(env)).text("primaryApiKey"):
        return "the API key from `claude auth login`"
    return plan


def _find_endpoints(env: Mapping[str, str]) -> Mapping[str, str]:
    return {"ANTHROPIC_BASE_URL": _read_variables(env).get("ANTHROPIC_BASE_URL")}


def _prepare(turn: Turn) -> LaunchAdditions:
    settings: dict[str, object] = {}
    if turn.sandboxed:
        # The user may have turned on Claude Code's own sandbox, which is not wanted inside Shearpin's.
        settings["sandbox"] = {"enabled": False}
    if turn.guarded:
        # Put the guard's URL in the settings too. A server in Claude Code's settings files would otherwise
        # win over the variable, and bypass the guard.
        settings["env"] = {"ANTHROPIC_BASE_URL": turn.env["ANTHROPIC_BASE_URL"]}
    if not settings:
        return LaunchAdditions()
    return LaunchAdditions((f"--settings={json.dumps(settings)}",))


PRESET = Preset(
    agent=AGENT,
    install="npm install -g @anthropic-ai/claude-code",
    reader=ClaudeReader,
    billing=_describe_billing,
    cloud_variable_pattern=r"CLAUDE_CODE_USE_\w+",
    prepare=_prepare,
    endpoints=_find_endpoints,
    # Ask for partial messages, because only they report the output tokens before the turn ends.
    flags=("--print", "--output-format=stream-json", "--verbose", "--include-partial-messages"),
    # These flags choose the permission mode, unless the spec's `args` hold one of the `confinement_flags`.
    confinement=("--permission-mode=acceptEdits", "--allowedTools=Bash"),
    confinement_flags=("--permission-mode", "--dangerously-skip-permissions"),
    folder_flag="--add-dir",
    cost_flag="--max-budget-usd",
    # Turn Claude Code's memory off, or it would carry the conclusions of a reverted turn into the next turn.
    env={"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},
    # Remove these variables before Claude Code starts, or it would act as a sub-process of another session.
    session_variables=(
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
        "CLAUDE_EFFORT",
        "CLAUDE_PID",
    ),
    acp=Dialect(programs=("claude-agent-acp", "claude-code-acp")),
)
