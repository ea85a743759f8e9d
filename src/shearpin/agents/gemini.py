"""Gemini CLI."""

import re
import time
from collections.abc import Mapping
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.log import Log, find
from shearpin.agents.meter import Meter, Request
from shearpin.agents.output import MAX_LAST_WORDS
from shearpin.agents.preset import Additions, Preset
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import Reader, hindrance
from shearpin.core.errors import UsageError
from shearpin.core.loose import Fields
from shearpin.core.usage import Usage

TOOL_SUBJECTS = ("file_path", "command", "pattern", "dir_path", "query", "prompt")
MAX_SUBAGENTS = 256
PLAN = "your Google account's plan"
NO_LOGIN = 41
# Its exit status is the HTTP status modulo 256, and no event has that status.
HTTP_STATUSES = {
    status % 256: status for status in (400, 401, 402, 403, 404, 408, 429, 499, *range(500, 505), 529)
}

_SESSION = re.compile(r"[\w-]{8,64}")
_WRAPPED = re.compile(r"\[API Error: (.*)\]", re.DOTALL)
_BAD_KEY = re.compile(r"API key (not valid|expired)|API_KEY_INVALID|reported as leaked")
_NO_NETWORK = re.compile(
    r"fetch failed|terminated|socket|ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|timed? ?out", re.I
)
_SPENT = re.compile(r"exhausted your|spending cap|limit: 0\b")
_WAIT = re.compile(
    r"(?:reset|retry) (?:after|in) (?=\d)(?:(\d{1,4})h)?(?:(\d{1,2})m(?!s))?(?:(\d{1,7})[.\d]*s)?"
)


class GeminiReader(Reader):
    program = "gemini"
    login = "Run `gemini` and sign in, or set a valid GEMINI_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._session = ""
        self._logs: dict[Path, Log] = {}
        self._meter = Meter("google")
        self._subscription = _auth(turn.env) == "oauth-personal"
        self._reply = ""
        self._tool = ("", "")
        self._error: str | None = None

    def usage(self) -> Usage:
        self._follow_logs()
        return self._meter.usage() + Usage(subscription=self._subscription)

    def _read(self, event: Fields) -> None:
        match event.text("type"):
            case "init" if _SESSION.fullmatch(event.text("session_id")):
                self._session = event.text("session_id")
                self._do("Thinking")
            case "message" if event.text("role") == "assistant":
                self._heard()
                self._reply = (self._reply + event.text("content"))[-2 * MAX_LAST_WORDS :]
                self._say(self._reply)
                self._prose.add(event.text("content"))
            case "tool_use":
                self._heard()
                self._reply = ""
                self._prose.begin()
                self._tool = event.text("tool_name"), event["parameters"].first(*TOOL_SUBJECTS)
                self._do(*self._tool)
            case "tool_result" if event["error"].text("type") == "policy_violation":
                self._deny(*self._tool)
            case "result":
                self._count_the_rest(event["stats"])
                if event.text("status") == "error":
                    self._error = event["error"].text("message")

    def _exited(self, status: int | None) -> None:
        http = HTTP_STATUSES.get(status or 0)
        if status == NO_LOGIN or http == 401 or _BAD_KEY.search(self._error or ""):
            return self._cannot_log_in()
        if self._error is None or status is None:
            return None
        cause = wrapped[1] if (wrapped := _WRAPPED.match(self._error)) else self._error
        if _SPENT.search(cause) or (http == 429 and "TerminalQuotaError" in self._stderr.raw()):
            return self._fail(cause, "quota", _reset(cause))
        return self._fail(cause, hindrance(http) if http or _NO_NETWORK.search(cause) else None)

    def _follow_logs(self) -> None:
        """Its events have no usage until the last, but it records each answer in the session's file."""
        if not self._session:
            return
        if self._logs:
            found = find(next(iter(self._logs)).parent, f"{self._session}/*.jsonl")[:MAX_SUBAGENTS]
        else:
            found = find(_folder(self._turn.env), f"tmp/*/chats/session-*-{self._session[:8]}.jsonl")[-1:]
        if len(self._logs) <= MAX_SUBAGENTS:
            self._logs |= {path: Log(path) for path in found if path not in self._logs}
        for log in self._logs.values():
            for record in log.news():
                if record.text("type") == "gemini":
                    self._answered |= bool(record["tokens"])
                    request = _request(record.text("model"), record["tokens"], "input", "total")
                    self._meter.record(record.text("id"), request)

    def _count_the_rest(self, stats: Fields) -> None:
        """Side requests, such as the one that picks a model, are in the totals but not in the session."""
        # Twice, since sub-agents' files are found through the session's.
        self._follow_logs()
        self._follow_logs()
        models = stats["models"]
        used = [name for name in models.names() if models[name].count("total_tokens")]
        model = min(used, key=lambda name: models[name].count("total_tokens") or 0, default="")
        self._meter.reach(_request(model, stats, "input_tokens", "total_tokens"))


def _request(model: str, tokens: Fields, sent: str, total: str) -> Request:
    """Its input includes what was cached, and its output leaves out thoughts."""
    prompt, cached, whole = (tokens.count(name) or 0 for name in (sent, "cached", total))
    return Request(model, max(prompt - cached, 0), cached, 0, max(whole - prompt, 0))


def _reset(cause: str) -> float | None:
    if not (found := _WAIT.search(cause)):
        return None
    hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return time.time() + 3600 * hours + 60 * minutes + seconds + 1


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or account.home(env), ".gemini")


def _auth(env: Mapping[str, str]) -> str:
    """How it will log in. Its settings win over any variable."""
    if chosen := _chosen_auth(env):
        return chosen
    if env.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    return "vertex-ai" if env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true" else "gemini-api-key"


def _chosen_auth(env: Mapping[str, str]) -> str:
    return account.stored(_folder(env) / "settings.json")["security"]["auth"].text("selectedType")


def _endpoints(env: Mapping[str, str]) -> Mapping[str, str]:
    # With a base URL and no choice in its settings, it will not start.
    if _chosen_auth(env) != "gemini-api-key":
        raise UsageError(
            "[guard] works for gemini only with an API key, chosen with /auth in gemini; or remove [guard]"
        )
    return {}


def _billing(env: Mapping[str, str], model: str | None) -> str | None:
    match _auth(env):
        case "oauth-personal":
            return PLAN
        case "vertex-ai":
            return "your Vertex AI project"
        case "gemini-api-key" if env.get("GEMINI_API_KEY"):
            key = account.api_key("GEMINI_API_KEY")
            # Unsetting the key would not be enough.
            signed_in = account.stored(_folder(env) / "oauth_creds.json")
            return f"{key}, not {PLAN} (choose that with /auth in gemini)" if signed_in else key
    return None


def _prepare(turn: Turn) -> Additions:
    # Its own sandbox is a container, which cannot be started from inside Shearpin's.
    return Additions(env={"GEMINI_SANDBOX": "false"} if turn.sandboxed else {})


GEMINI = Preset(
    name="gemini",
    install="npm install -g @google/gemini-cli",
    reader=GeminiReader,
    billing=_billing,
    settings=lambda env: (_folder(env),),
    prepare=_prepare,
    endpoints=_endpoints,
    flags=("--output-format=stream-json", "--skip-trust"),
    # Every other mode refuses a command with a redirection. Its file tools still keep to its folders.
    confinement=("--approval-mode=yolo",),
    confinement_flags=("--approval-mode", "--yolo", "-y"),
    folder_flag="--include-directories",
    markers=(
        "GEMINI_CLI",
        "GEMINI_CLI_IDE_AUTH_TOKEN",
        "GEMINI_CLI_IDE_SERVER_PORT",
        "GEMINI_CLI_IDE_WORKSPACE_PATH",
    ),
)
