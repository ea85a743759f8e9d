"""opencode."""

import json
import re
from collections.abc import Mapping
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.agents.preset import Dialect, LaunchAdditions, Preset
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core import jsonc
from shearpin.core.lenient_json import JsonObject
from shearpin.core.text import one_line
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS, UserPath

AGENT = KNOWN_AGENTS["opencode"]
TOOL_SUBJECTS = ("filePath", "command", "pattern", "url", "query", "description")
STATE_FOLDER = UserPath("XDG_STATE_HOME", ".local/state", "opencode")
CACHE_FOLDER = UserPath("XDG_CACHE_HOME", ".cache", "opencode")
CONFIG_FOLDER = UserPath("XDG_CONFIG_HOME", ".config", "opencode")
DEFAULT_VARIABLES = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}
RELAY = "opencode_relay.js"
SETTINGS_NAMES = ("opencode.json", "opencode.jsonc")
OWN_LOGINS = ("openai", "github-copilot")
"""The providers whose login it uses with no plugin of the user's. For the others, a key wins over an old login."""

_DENIED = re.compile(r"The user (rejected permission|has specified a rule)")
_BAD_KEY = re.compile(r"API key not valid|API key is missing", re.IGNORECASE)
_LOGGED = re.compile(r'^timestamp=.* message=failed ref=\S+ error="(.*?)" cause=', re.MULTILINE)
_NO_MODEL = re.compile(r"Model not found: (\S+?)\.?(?: |$)")
_SPENT = re.compile(r"usage limit|quota exceeded|exceeded your current quota|credit balance", re.IGNORECASE)


class OpencodeReader(PresetTranscript):
    program = "opencode"
    login = "Run `opencode auth login`, or set your provider's key, such as ANTHROPIC_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._meter = UsageMeter()
        self._logins = _logins(turn.env)
        self._keys = cache(partial(_key, turn.env))
        self._on_plan = False
        self._billed = False
        self._vague_error = ""

    def usage(self) -> Usage:
        return self._meter.usage() + Usage(subscription=self._on_plan and not self._billed)

    def _read(self, event: JsonObject) -> None:
        part = event["part"]
        match event.text("type"):
            case "step_start":
                self._heard()
                self._do("Thinking")
            case "text":
                self._say_whole(part.text("text"))
            case "tool_use":
                tool = part.text("tool"), part["state"]["input"].first(*TOOL_SUBJECTS)
                self._do(*tool)
                if _DENIED.match(part["state"].text("error")):
                    self._deny(*tool)
            case "spend":
                self._count(event)
            case "step_finish":
                # The same figures again, and the only ones if plugins are turned off.
                self._count(part)
            case "retry":
                self._retry(event.text("message"), event.moment("next", per_second=1000))
            case "error":
                self._error(event["error"].text("name"), event["error"]["data"])

    def _count(self, step: JsonObject) -> None:
        tokens, cache, provider = step["tokens"], step["tokens"]["cache"], step.text("providerID")
        request = ModelRequest(
            f"{provider}/{step.text('modelID')}",
            tokens.count("input") or 0,
            cache.count("read") or 0,
            cache.count("write") or 0,
            (tokens.count("output") or 0) + (tokens.count("reasoning") or 0),
            # It says 0 for a model whose price it does not know.
            cost=step.cost("cost") or None,
        )
        if request.tokens:
            self._heard()
            self._meter.record(step.text("messageID"), request)
            self._note_who_pays(provider, priced=request.cost is not None)

    def _note_who_pays(self, provider: str, *, priced: bool) -> None:
        """One billed request makes the whole turn count as billed."""
        if not provider:
            return
        # A login that is in use sets the prices to 0. One that no plugin uses is ignored, and the key pays.
        if self._logins[provider].text("type") == "oauth" and not (priced and self._keys(provider)):
            self._on_plan = True
        else:
            self._billed = True

    def _error(self, name: str, error: JsonObject) -> None:
        cause, status = error.text("message") or name, error.count("statusCode")
        if name == "ProviderAuthError" or status == 401 or _BAD_KEY.search(cause):
            self._cannot_log_in()
        elif name == "APIError":
            self._fail(cause, "quota" if _SPENT.search(cause) else self._failure(status))
        elif error.text("ref"):
            self._vague_error = cause
        else:
            self._fail(cause, "overload" if self._retrying else "unknown")

    def _exited(self, status: int | None) -> None:
        """For an error of its own, the event only refers to the log."""
        if not self._vague_error:
            return
        cause = logged[1] if (logged := _LOGGED.search(self._stderr.raw())) else self._vague_error
        # In an outage it may be unable to fetch its list of models.
        if not self._turn.answered_before and (model := _NO_MODEL.search(cause)):
            self.fatal = f"opencode does not know {one_line(model[1])}, or has no key for it. {self.login}"
        self._fail(cause, "unknown")


def _logins(env: Mapping[str, str]) -> JsonObject:
    return account.stored(AGENT.folder.locate(env) / "auth.json")


def _settings(env: Mapping[str, str]) -> list[tuple[str, JsonObject]]:
    """Each of its settings with the name of its source. The one that wins comes first."""
    project = account.project_folders(env)
    folders = [*project, *(folder / ".opencode" for folder in project)]
    folders += [Path(env["OPENCODE_CONFIG_DIR"])] if env.get("OPENCODE_CONFIG_DIR") else []
    paths = [CONFIG_FOLDER.locate(env) / name for name in ("config.json", *SETTINGS_NAMES)]
    paths += [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
    paths += [folder / name for folder in folders for name in SETTINGS_NAMES]
    inline = JsonObject.parse(jsonc.to_json(env.get("OPENCODE_CONFIG_CONTENT", "")))
    return [("OPENCODE_CONFIG_CONTENT", inline), *((str(path), account.stored(path)) for path in paths[::-1])]


def _key(env: Mapping[str, str], provider: str) -> str | None:
    """The provider's API key that it would use, described for a person."""
    for source, settings in _settings(env):
        if settings["provider"][provider]["options"].text("apiKey"):
            return f"the {provider} API key in {source}"
    if _logins(env)[provider].text("type") == "api":
        return f"the {provider} API key from `opencode auth login`"
    return account.AgentVariables(env).provider_key(provider)


def _billing(env: Mapping[str, str], model: str | None) -> str | None:
    """Known only when the spec or its settings name the model, and with it the provider."""
    model = model or next(filter(None, (settings.text("model") for _, settings in _settings(env))), "")
    if not (provider := model.partition("/")[0]):
        return None
    key = _key(env, provider)
    if _logins(env)[provider].text("type") == "oauth" and (provider in OWN_LOGINS or not key):
        return f"your {provider} subscription"
    return key


def _prepare(turn: Turn) -> LaunchAdditions:
    relay = turn.exchange / RELAY
    relay.write_bytes(files("shearpin.agents.presets").joinpath(RELAY).read_bytes())
    # Inside Shearpin's sandbox, there is nothing left for it to ask about.
    folders = ["*"] if turn.sandboxed else [f"{folder}/*" for folder in (turn.workspace, turn.exchange)]
    permission = json.dumps({"external_directory": dict.fromkeys(folders, "allow")})
    return LaunchAdditions(
        env={
            "OPENCODE_CONFIG_CONTENT": _config(turn.env.get("OPENCODE_CONFIG_CONTENT") or "{}", relay),
            "OPENCODE_PERMISSION": turn.env.get("OPENCODE_PERMISSION") or permission,
        }
    )


def _config(theirs: str, relay: Path) -> str:
    """Ours added to the user's. If that cannot be read, it is left alone for opencode to refuse."""
    try:
        config = {"snapshot": False, **json.loads(jsonc.to_json(theirs))}
        config["plugin"] = [*config.get("plugin", ()), relay.as_uri()]
        # Otherwise one refusal, which may be harmless, ends the turn.
        config["experimental"] = {"continue_loop_on_deny": True, **config.get("experimental", {})}
    except (ValueError, TypeError):
        return theirs
    return json.dumps(config)


PRESET = Preset(
    agent=AGENT,
    install="npm install -g opencode-ai",
    reader=OpencodeReader,
    billing=_billing,
    other_folders=(STATE_FOLDER, CACHE_FOLDER, CONFIG_FOLDER),
    model_variables=("OPENCODE_CONFIG_CONTENT",),
    model_files=SETTINGS_NAMES,
    prepare=_prepare,
    # Without a title, it pays a model for one and does not report that.
    flags=("run", "--format=json", "--title=Shearpin", "--print-logs", "--log-level=ERROR"),
    env=DEFAULT_VARIABLES,
    markers=("OPENCODE", "OPENCODE_PID", "OPENCODE_PROCESS_ROLE", "OPENCODE_RUN_ID"),
    acp=Dialect(programs=("opencode",), env=DEFAULT_VARIABLES, counting="last request"),
)
