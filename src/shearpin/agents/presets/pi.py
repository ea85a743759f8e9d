"""This is the preset for pi. pi has no permissions and no sandbox of its own."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from shearpin.agents import account
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.agents.preset import GUARDED_PROVIDERS, LaunchAdditions, Preset
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import Dialect

AGENT = KNOWN_AGENTS["pi"]
TOOL_SUBJECTS = ("path", "command", "pattern")
"""The arguments that say what a tool call works on."""
PLAN_PROVIDERS = ("openai", "openai-codex", "google-ai-ultra", "kimi-coding", "meta", "xai")
"""A sign-in to one of these providers uses a plan, which is a subscription.

Other sign-ins may spend paid credits, so their turns are treated as billed.
"""


# pi gives an error as text. This captures the status in `429 {...}`, `API error (429)` and `"code": 429`.
_STATUS = re.compile(r"""(?:^|\(|"code\\?": ?)([45]\d\d)\b""")
_BAD_KEY = re.compile(r"API key not valid|API_KEY_INVALID")
_QUOTA_SPENT = re.compile(
    r"usage.?limit|quota exceeded|insufficient_quota|credit balance|allowance", re.IGNORECASE
)
_NO_KEY_NOTICE = "No API key found"
_UNLISTED_MODEL_NOTICE = "Using custom model id"


class PiReader(PresetTranscript):
    program = "pi"
    login_advice = "Run `pi` and use /login, or set your provider's key, such as ANTHROPIC_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._reported, self._estimated = UsageMeter(), UsageMeter()
        self._is_model_unlisted = False
        """True if pi does not list the model. It then reports another model's price, so the estimate is used."""
        self._logins = _read_logins(turn.env)
        self._requests = 0
        self._providers: set[str] = set()
        self._model = ""
        """The model that answered last, as `provider/name`."""
        self._error = ""
        """The error of the latest request, unless pi is sending that request again."""

    def usage(self) -> Usage:
        on_plans = [_has_plan(self._logins, provider) for provider in self._providers]
        self._is_model_unlisted |= _UNLISTED_MODEL_NOTICE in self._stderr.get_raw_text()
        meter = self._estimated if self._is_model_unlisted else self._reported
        return meter.usage() + Usage(subscription=bool(on_plans) and all(on_plans))

    def _handle_event(self, event: JsonObject) -> None:
        match event.text("type"):
            case "turn_start":
                self._set_activity("Thinking")
                self._text_monitor.begin()
            case "message_update" if event["assistantMessageEvent"].text("type") == "text_delta":
                self._text_monitor.add(event["assistantMessageEvent"].text("delta"))
            case "message_end" if event["message"].text("role") == "assistant":
                self._handle_answer(event["message"])
            case "message_end":
                # A tool's result has usage if the tool ran a sub-agent.
                self._count_request(event["message"]["usage"])
            case "compaction_end":
                self._count_request(event["result"]["usage"])
            case "entry_appended" if event["entry"].text("type") == "usage":
                self._count_request(event["entry"]["usage"])
            case "tool_execution_start":
                self._set_activity(event.text("toolName"), event["args"].first_text(*TOOL_SUBJECTS))
            case "auto_retry_start":
                self._error = ""
                self._note_retry(event.text("errorMessage"))

    def _handle_answer(self, message: JsonObject) -> None:
        self._model = f"{message.text('provider')}/{message.text('model')}"
        self._count_request(message["usage"])
        if message.text("stopReason") == "error":
            self._error = message.text("errorMessage") or "a request failed"
            return
        self._error = ""
        self._note_answer()
        self._set_last_words("".join(part.text("text") for part in message.objects("content")))

    def _count_request(self, usage: JsonObject) -> None:
        request = ModelRequest(
            self._model,
            uncached_input=usage.count("input") or 0,
            cache_read=usage.count("cacheRead") or 0,
            cache_write=usage.count("cacheWrite") or 0,
            output=usage.count("output") or 0,
            # pi reports 0 for a model that has no price.
            cost=usage["cost"].cost("total") or None,
        )
        if request.tokens:
            self._requests += 1
            self._reported.record(str(self._requests), request)
            self._estimated.record(str(self._requests), replace(request, cost=None))
            self._providers.add(self._model.partition("/")[0])

    def _handle_exit(self, status: int | None) -> None:
        """Record the error of the last request, if that request failed.

        This must wait until pi exits, because nothing earlier shows that it has stopped retrying. The
        exit status is no help, since pi exits with 0 after a failed request.
        """
        if status and _NO_KEY_NOTICE in self._stderr.get_raw_text():
            self._note_failed_login()
        if not self._error:
            return
        found = _STATUS.search(self._error)
        http_status = int(found[1]) if found else None
        if http_status == 401 or _BAD_KEY.search(self._error):
            self._note_failed_login()
        elif _QUOTA_SPENT.search(self._error):
            self._note_failure(self._error, "quota")
        elif http_status or self._retrying:
            self._note_failure(self._error, self._classify_status(http_status))
        else:
            self._note_failure(self._error, "unknown")


def _read_file(env: Mapping[str, str], name: str) -> JsonObject:
    return account.read_json_file(AGENT.folder.locate(env) / name)


def _read_logins(env: Mapping[str, str]) -> JsonObject:
    return _read_file(env, "auth.json")


def _has_plan(logins: JsonObject, provider: str) -> bool:
    return provider in PLAN_PROVIDERS and logins[provider].text("type") == "oauth"


def _describe_billing(env: Mapping[str, str], model: str | None) -> str | None:
    """Return what pi will bill. That is known only if the model's name or pi's settings give the provider."""
    provider = _read_file(env, "settings.json").text("defaultProvider")
    if model:
        provider = model.rpartition("/")[0].partition("/")[0]
    if not provider:
        return None
    logins = _read_logins(env)
    if _has_plan(logins, provider):
        return f"your {provider} subscription"
    if logins[provider]:
        return f"the {provider} account from pi's /login"
    if _read_file(env, "models.json")["providers"][provider].text("apiKey"):
        return f"the {provider} API key in pi's models.json"
    return account.AgentVariables(env).describe_provider_key(provider)


def _find_endpoints(env: Mapping[str, str]) -> Mapping[str, str]:
    """Return the servers in pi's models.json, for the guard to forward to.

    The user's own base-URL variables are replaced. pi ignores them, so pi's keys must not be sent to the
    servers that they name.
    """
    providers = _read_file(env, "models.json")["providers"]
    servers = {variable: providers[name].text("baseUrl") for name, variable in GUARDED_PROVIDERS.items()}
    return {**servers, "ANTHROPIC_API_BASE": "", "OPENAI_API_BASE": ""}


def _point_at_guard(turn: Turn) -> LaunchAdditions:
    """Write an extension that points pi at the guard, Shearpin's proxy, since no variable or flag can."""
    if not turn.guarded:
        return LaunchAdditions()
    calls = (
        f"  pi.registerProvider({json.dumps(provider)}, {json.dumps({'baseUrl': turn.env[variable]})});\n"
        for provider, variable in GUARDED_PROVIDERS.items()
    )
    extension = turn.exchange / "pi-guard.js"
    extension.write_text(f"export default function (pi) {{\n{''.join(calls)}}}\n")
    return LaunchAdditions(("--extension", str(extension)))


PRESET = Preset(
    agent=AGENT,
    install="npm install -g @earendil-works/pi-coding-agent",
    reader=PiReader,
    billing=_describe_billing,
    model_files=("settings.json",),
    prepare=_point_at_guard,
    endpoints=_find_endpoints,
    # Approve the project's own settings in advance, because each run has a new workspace.
    flags=("--mode", "json", "--no-session", "--approve"),
    # pi refuses the form `--model=NAME`.
    format_model=lambda model: ["--model", model],
    # pi sets these variables for the commands that it runs. They are removed before it starts, or it would
    # act as a sub-process of another pi.
    session_variables=("PI_CODING_AGENT", "PI_SESSION_ID", "PI_SESSION_FILE", "PI_PROVIDER", "PI_MODEL"),
    acp=Dialect(programs=("pi-acp",)),
)
