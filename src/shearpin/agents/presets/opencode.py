"""This is the preset for opencode."""

import json
import re
from collections.abc import Mapping
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.agents.preset import LaunchAdditions, Preset
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core import jsonc
from shearpin.core.lenient_json import JsonObject
from shearpin.core.text import one_line
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import Dialect
from shearpin.system.known_agents.with_presets import OPENCODE_CONFIG

AGENT = KNOWN_AGENTS["opencode"]
TOOL_SUBJECTS = ("filePath", "command", "pattern", "url", "query", "description")
"""The keys of a tool's input that may say what the tool works on."""
DEFAULT_VARIABLES = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}
RELAY = "opencode_relay.js"
"""Shearpin's plugin for opencode. It prints the retries and the spend of sub-agents, which opencode does not report."""

OWN_LOGINS = ("openai", "github-copilot")
"""opencode supports subscription logins for these providers itself.

Another provider's login works only with a plugin, so a key for that provider is assumed to be used instead.
"""

_DENIED = re.compile(r"The user (rejected permission|has specified a rule)")
_BAD_KEY = re.compile(r"API key not valid|API key is missing", re.IGNORECASE)
# This captures the cause of an internal error from a line of opencode's log.
_LOGGED_ERROR = re.compile(r'^timestamp=.* message=failed ref=\S+ error="(.*?)" cause=', re.MULTILINE)
_NO_MODEL = re.compile(r"Model not found: (\S+?)\.?(?: |$)")
_QUOTA_SPENT = re.compile(
    r"usage limit|quota exceeded|exceeded your current quota|credit balance", re.IGNORECASE
)


class OpencodeReader(PresetTranscript):
    program = "opencode"
    login_advice = "Run `opencode auth login`, or set your provider's key, such as ANTHROPIC_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._meter = UsageMeter()
        self._logins = _read_logins(turn.env)
        self._describe_provider_key = cache(partial(_describe_key, turn.env))
        self._on_plan = False
        self._billed = False
        self._vague_error = ""

    def usage(self) -> Usage:
        return self._meter.usage() + Usage(subscription=self._on_plan and not self._billed)

    def _handle_event(self, event: JsonObject) -> None:
        part = event["part"]
        match event.text("type"):
            case "step_start":
                self._note_answer()
                self._set_activity("Thinking")
            case "text":
                self._handle_whole_message(part.text("text"))
            case "tool_use":
                tool, subject = part.text("tool"), part["state"]["input"].first_text(*TOOL_SUBJECTS)
                self._set_activity(tool, subject)
                if _DENIED.match(part["state"].text("error")):
                    self._note_denial(tool, subject)
            case "spend":
                # This event and "retry" come from Shearpin's plugin, `opencode_relay.js`.
                self._count_request(event)
            case "step_finish":
                # This event repeats the figures of "spend". It is their only source if
                # plugins are turned off.
                self._count_request(part)
            case "retry":
                self._note_retry(event.text("message"), event.timestamp("next", per_second=1000))
            case "error":
                self._handle_error(event["error"].text("name"), event["error"]["data"])

    def _count_request(self, step: JsonObject) -> None:
        tokens, cache, provider = step["tokens"], step["tokens"]["cache"], step.text("providerID")
        request = ModelRequest(
            f"{provider}/{step.text('modelID')}",
            uncached_input=tokens.count("input") or 0,
            cache_read=cache.count("read") or 0,
            cache_write=cache.count("write") or 0,
            output=(tokens.count("output") or 0) + (tokens.count("reasoning") or 0),
            # Treat 0 as unknown, because opencode reports 0 for a model whose price it does not know.
            cost=step.cost("cost") or None,
        )
        if request.tokens:
            self._note_answer()
            self._meter.record(step.text("messageID"), request)
            self._note_who_pays(provider, priced=request.cost is not None)

    def _note_who_pays(self, provider: str, *, priced: bool) -> None:
        """Record whether a plan or a key paid for a request. One billed request makes the whole turn count as billed."""
        if not provider:
            return
        # opencode sets prices to 0 while it uses a subscription login. So if the request has a price and there
        # is a key, opencode has ignored the login and the key paid.
        has_login = self._logins[provider].text("type") == "oauth"
        if has_login and not (priced and self._describe_provider_key(provider)):
            self._on_plan = True
        else:
            self._billed = True

    def _handle_error(self, name: str, error: JsonObject) -> None:
        cause, status = error.text("message") or name, error.count("statusCode")
        if name == "ProviderAuthError" or status == 401 or _BAD_KEY.search(cause):
            self._note_failed_login()
        elif name == "APIError" and _QUOTA_SPENT.search(cause):
            self._note_failure(cause, "quota")
        elif name == "APIError":
            self._note_failure(cause, self._classify_status(status))
        elif error.text("ref"):
            # The event only refers to opencode's log. `_handle_exit` looks the cause up there.
            self._vague_error = cause
        elif self._retrying:
            self._note_failure(cause, "overload")
        else:
            self._note_failure(cause, "unknown")

    def _handle_exit(self, status: int | None) -> None:
        """Find the cause of an internal error in opencode's log, since the error's event only refers to the log."""
        if not self._vague_error:
            return
        cause = self._vague_error
        if logged := _LOGGED_ERROR.search(self._stderr.get_raw_text()):
            cause = logged[1]
        # After an earlier answer, an unknown model is not fatal: in an outage opencode may be unable to fetch
        # its list of models.
        if not self._turn.answered_before and (model := _NO_MODEL.search(cause)):
            self.fatal = (
                f"opencode does not know {one_line(model[1])}, or has no key for it. {self.login_advice}"
            )
        self._note_failure(cause, "unknown")


def _read_logins(env: Mapping[str, str]) -> JsonObject:
    return account.read_json_file(AGENT.folder.locate(env) / "auth.json")


def _read_settings(env: Mapping[str, str]) -> list[tuple[str, JsonObject]]:
    """Return each of opencode's settings sources with its name. The source that wins comes first."""
    project = account.list_project_folders(env)
    folders = [*project, *(folder / ".opencode" for folder in project)]
    if env.get("OPENCODE_CONFIG_DIR"):
        folders.append(Path(env["OPENCODE_CONFIG_DIR"]))
    paths = [OPENCODE_CONFIG.locate(env) / name for name in ("config.json", *AGENT.settings_files)]
    if env.get("OPENCODE_CONFIG"):
        paths.append(Path(env["OPENCODE_CONFIG"]))
    paths += [folder / name for folder in folders for name in AGENT.settings_files]
    inline = JsonObject.parse(jsonc.to_json(env.get("OPENCODE_CONFIG_CONTENT", "")))
    return [
        ("OPENCODE_CONFIG_CONTENT", inline),
        *((str(path), account.read_json_file(path)) for path in paths[::-1]),
    ]


def _describe_key(env: Mapping[str, str], provider: str) -> str | None:
    """Describe, for a person, the API key that opencode would use for a provider."""
    for source, settings in _read_settings(env):
        if settings["provider"][provider]["options"].text("apiKey"):
            return f"the {provider} API key in {source}"
    if _read_logins(env)[provider].text("type") == "api":
        return f"the {provider} API key from `opencode auth login`"
    return account.AgentVariables(env).describe_provider_key(provider)


def _describe_billing(env: Mapping[str, str], model: str | None) -> str | None:
    """Return what opencode will bill. That is known only if the spec or the settings name a model, and so a provider."""
    model = model or next(filter(None, (settings.text("model") for _, settings in _read_settings(env))), "")
    provider = model.partition("/")[0]
    if not provider:
        return None
    key = _describe_key(env, provider)
    if _read_logins(env)[provider].text("type") == "oauth" and (provider in OWN_LOGINS or not key):
        return f"your {provider} subscription"
    return key


def _prepare(turn: Turn) -> LaunchAdditions:
    relay = turn.exchange / RELAY
    relay.write_bytes(files("shearpin.agents.presets").joinpath(RELAY).read_bytes())
    folders = [f"{folder}/*" for folder in (turn.workspace, turn.exchange)]
    if turn.sandboxed:
        # Shearpin's sandbox already limits what opencode can reach, so opencode need not ask about any folder.
        folders = ["*"]
    permission = json.dumps({"external_directory": dict.fromkeys(folders, "allow")})
    return LaunchAdditions(
        env={
            "OPENCODE_CONFIG_CONTENT": _extend_config(turn.env.get("OPENCODE_CONFIG_CONTENT") or "{}", relay),
            "OPENCODE_PERMISSION": turn.env.get("OPENCODE_PERMISSION") or permission,
        }
    )


def _extend_config(user_config: str, relay: Path) -> str:
    """Add Shearpin's settings to the user's. A config that cannot be read is left alone, for opencode to refuse."""
    try:
        # "snapshot" is opencode's own tracking of changes to files, and not one of Shearpin's snapshots.
        config = {"snapshot": False, **json.loads(jsonc.to_json(user_config))}
        config["plugin"] = [*config.get("plugin", ()), relay.as_uri()]
        # Keep the turn going after a refused permission, which may be harmless.
        config["experimental"] = {"continue_loop_on_deny": True, **config.get("experimental", {})}
    except (ValueError, TypeError):
        return user_config
    return json.dumps(config)


PRESET = Preset(
    agent=AGENT,
    install="npm install -g opencode-ai",
    reader=OpencodeReader,
    billing=_describe_billing,
    model_variables=("OPENCODE_CONFIG_CONTENT",),
    model_files=AGENT.settings_files,
    prepare=_prepare,
    # Give a title, or opencode pays a model to write one and does not report that spend.
    flags=("run", "--format=json", "--title=Shearpin", "--print-logs", "--log-level=ERROR"),
    env=DEFAULT_VARIABLES,
    # opencode sets these variables for the commands that it runs. They are removed before it starts, or it
    # would act as a sub-process of another opencode.
    session_variables=("OPENCODE", "OPENCODE_PID", "OPENCODE_PROCESS_ROLE", "OPENCODE_RUN_ID"),
    acp=Dialect(programs=("opencode",), env=DEFAULT_VARIABLES, counting="last request"),
)
