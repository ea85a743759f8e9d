"""Claude Code."""

import json
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.meter import ModelRequest, UsageMeter, total
from shearpin.agents.preset import Dialect, LaunchAdditions, Preset
from shearpin.agents.protocol import Quota, Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS

AGENT = KNOWN_AGENTS["claude"]
# In the order of `ModelRequest`.
MESSAGE_BUCKETS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
RESULT_BUCKETS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
TOOL_SUBJECTS = ("file_path", "notebook_path", "command", "pattern", "url", "query", "description")
PLAN = "your Claude subscription"
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Vertex AI",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
}
MANAGED_FOLDERS = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
CREDITS = "overage"
"""The name of the limit on paid credits. It is reported like a window of the plan, and is not one."""
WINDOWS_FOR_ALL_MODELS = ("five_hour", "seven_day")


class ClaudeReader(PresetTranscript):
    program = "claude"
    login = "Run `claude auth login`, or set a valid ANTHROPIC_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._billed = Usage()
        self._unbilled = UsageMeter("anthropic")
        self._streaming = ""
        self._has_key = False
        self._used_credits = False
        self._model = ""
        self._limits = JsonObject()
        self._error = JsonObject()

    def usage(self) -> Usage:
        # Having no key proves little: nor do gateways and cloud providers. Only a plan has a quota.
        on_plan = self.quota is not None and not self._has_key and not self._used_credits
        return total(self._billed, self._unbilled.usage()) + Usage(subscription=on_plan)

    def _read(self, event: JsonObject) -> None:
        match event.text("type"), event.text("subtype"):
            case "system", "init":
                self._has_key = event.text("apiKeySource") != "none"
                self._model = event.text("model")
            case "rate_limit_event", _:
                self._limit(event["rate_limit_info"])
            case "system", "api_retry":
                self._api_retry(event)
            case "stream_event", _:
                self._partial(event["event"])
            case "assistant", _ if event["message"].text("model") == "<synthetic>":
                self._api_error(event)
            case "assistant", _:
                self._message(event["message"])
            case "result", _:
                self._result(event)

    def _limit(self, limits: JsonObject) -> None:
        self._limits = limits
        overage = limits.flag("isUsingOverage") or limits.flag("overageInUse")
        self._used_credits |= overage
        if limits.text("status") == "rejected" and limits.text("rateLimitType") != CREDITS:
            self.quota = Quota(1.0, limits.moment("resetsAt"), overage)
            return
        windows = _plan_windows(limits, self._model)
        fullest = max(windows, key=lambda window: window.share("utilization") or 0, default=JsonObject())
        self.quota = Quota(fullest.share("utilization"), fullest.moment("resetsAt"), overage)

    def _reset_after_refusal(self) -> float | None:
        """When both the plan and the credits are spent, the plan comes back first."""
        if self.quota and self.quota.used == 1:
            return self.quota.resets_at
        return self._limits.moment("resetsAt")

    def _api_retry(self, event: JsonObject) -> None:
        if event.text("error") != "authentication_failed":
            delay = (event.count("retry_delay_ms") or 0) / 1000
            self._retry(event.text("error").replace("_", " "), time.time() + delay)
        elif (event.count("attempt") or 0) > 1:
            # It would retry for three minutes. The first retry is fair, since it renews an expired token.
            self._cannot_log_in()

    def _api_error(self, event: JsonObject) -> None:
        if event.text("error") == "authentication_failed":
            self._cannot_log_in()
        elif event.text("error"):
            # It gets past some, such as a sub-agent's. The result will tell.
            self._error = event

    def _gave_up(self, event: JsonObject) -> None:
        cause = " ".join(block.text("text") for block in event["message"].each("content"))
        match event.text("error"):
            case "rate_limit" if self._limits.text("status") == "rejected":
                self._fail(cause, "quota", self._reset_after_refusal())
            case "billing_error":
                self._fail(cause, "quota")
            case "max_output_tokens" | "invalid_request":
                self._fail(cause, "bad request")
            case _:
                self._fail(cause, self._failure(event.count("api_error_status")))

    def _partial(self, event: JsonObject) -> None:
        if event.text("type") == "message_start":
            self._streaming = event["message"].text("id")
            self._do("Thinking")
            self._message(event["message"])
        elif event.text("type") == "content_block_start":
            self._prose.begin()
        elif event.text("type") == "content_block_delta":
            self._prose.add(event["delta"].text("text"))
        elif event.text("type") == "message_delta" and (request := self._unbilled.get(self._streaming)):
            self._unbilled.record(self._streaming, _revised(request, event["usage"]))

    def _message(self, message: JsonObject) -> None:
        self._heard()
        self._error = JsonObject()
        # Each block of a message is an event, and repeats the usage that the message started with.
        request = _revised(ModelRequest(message.text("model"), 0, 0, 0, 0), message["usage"])
        self._unbilled.record(message.text("id"), request)
        for block in message.each("content"):
            if block.text("type") == "text":
                self._say(block.text("text"))
            elif block.text("type") == "tool_use":
                self._do(block.text("name"), block["input"].first(*TOOL_SUBJECTS))

    def _result(self, event: JsonObject) -> None:
        if event.flag("is_error") and self._error:
            self._gave_up(self._error)
        for denial in event.each("permission_denials"):
            self._deny(denial.text("tool_name"), denial["tool_input"].first(*TOOL_SUBJECTS))
        # Unlike `usage`, this covers sub-agents, side requests and the request that broke a limit.
        models = event["modelUsage"]
        tokens = sum(models[name].count(bucket) or 0 for name in models.names() for bucket in RESULT_BUCKETS)
        # After a crash the result can be empty, whatever was spent.
        if tokens >= (self.usage().tokens or 1):
            self._billed = Usage(tokens=tokens, cost=event.cost("total_cost_usd"))
            self._unbilled = UsageMeter("anthropic")


def _plan_windows(limits: JsonObject, model: str) -> list[JsonObject]:
    """The windows of the plan that this model draws on. The event itself describes the one that it names."""
    named, windows = limits.text("rateLimitType"), limits["unifiedWindows"]
    found = [] if named == CREDITS else [limits]
    for name in windows.names():
        for_this_model = name.removeprefix("seven_day_") in model.split("-")
        if name != CREDITS and (name in WINDOWS_FOR_ALL_MODELS or name == named or for_this_model):
            found.append(windows[name])
    return found


def _revised(request: ModelRequest, usage: JsonObject) -> ModelRequest:
    fresh, cache_read, cache_write, output = (usage.count(bucket) for bucket in MESSAGE_BUCKETS)
    return replace(
        request,
        fresh=fresh or request.fresh,
        cache_read=cache_read or request.cache_read,
        cache_write=cache_write or request.cache_write,
        output=output or request.output,
    )


def _profile_file(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or account.home(env), ".claude.json")


def _settings_files(env: Mapping[str, str]) -> list[Path]:
    """Later files win. It reads a project's shared settings only in the folder in which it starts."""
    project = account.project_folders(env)
    files = [AGENT.folder.locate(env) / "settings.json"]
    if project:
        files.append(project[-1] / ".claude/settings.json")
        files += [folder / ".claude/settings.local.json" for folder in (project[0], project[-1])]
    for folder in MANAGED_FOLDERS:
        files += [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
    return files


def _variables(env: Mapping[str, str]) -> account.AgentVariables:
    variables = account.AgentVariables(env)
    for file in (_profile_file(env), *_settings_files(env)):
        table = account.stored(file)["env"]
        # It takes a number or `true` for text.
        variables.override(file, {name: str(value) for name, value in table.raw.items() if value is not None})
    return variables


def _has_plan(env: Mapping[str, str], variables: account.AgentVariables) -> bool:
    return bool(
        variables.get("CLAUDE_CODE_OAUTH_TOKEN")
        or account.stored(AGENT.folder.locate(env) / ".credentials.json")["claudeAiOauth"]
        # On macOS the login is in the keychain, and only the profile shows it.
        or "subscription" in account.stored(_profile_file(env))["oauthAccount"].text("billingType")
    )


def _billing(env: Mapping[str, str], model: str | None) -> str | None:
    """In its own order of preference."""
    variables = _variables(env)
    plan = PLAN if _has_plan(env, variables) else None
    for name, cloud in CLOUDS.items():
        if variables.get(name).lower() in ("1", "true", "yes", "on"):
            return f"your {cloud} account"
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if variables.get(name):
            return variables.api_key(name, plan)
    for file in reversed(_settings_files(env)):
        if account.stored(file).text("apiKeyHelper"):
            return account.api_key("its apiKeyHelper setting", plan, file)
    if not plan and account.stored(_profile_file(env)).text("primaryApiKey"):
        return "the API key from `claude auth login`"
    return plan


def _endpoints(env: Mapping[str, str]) -> Mapping[str, str]:
    return {"ANTHROPIC_BASE_URL": _variables(env).get("ANTHROPIC_BASE_URL")}


def _prepare(turn: Turn) -> LaunchAdditions:
    settings: dict[str, object] = {}
    if turn.sandboxed:
        # A user may have turned its own sandbox on.
        settings["sandbox"] = {"enabled": False}
    if turn.guarded:
        # A server that its settings files name would win over the variable, and bypass the guard.
        settings["env"] = {"ANTHROPIC_BASE_URL": turn.env["ANTHROPIC_BASE_URL"]}
    return LaunchAdditions((f"--settings={json.dumps(settings)}",) if settings else ())


PRESET = Preset(
    agent=AGENT,
    install="npm install -g @anthropic-ai/claude-code",
    reader=ClaudeReader,
    billing=_billing,
    # ~/.claude.json is left out. Claude Code replaces it by a rename, which a mount forbids, and works without doing so.
    other_folders=(),
    cloud_switch=r"CLAUDE_CODE_USE_\w+",
    prepare=_prepare,
    endpoints=_endpoints,
    # Only partial messages tell the output tokens before the turn ends.
    flags=("--print", "--output-format=stream-json", "--verbose", "--include-partial-messages"),
    confinement=("--permission-mode=acceptEdits", "--allowedTools=Bash"),
    confinement_flags=("--permission-mode", "--dangerously-skip-permissions"),
    folder_flag="--add-dir",
    cost_flag="--max-budget-usd",
    # Its memory would carry a reverted turn's conclusions into the next.
    env={"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},
    markers=(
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
