"""Gemini CLI."""

import os
import re
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.log_follower import LogFollower, find
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.agents.output import MAX_LAST_WORDS
from shearpin.agents.preset import Dialect, LaunchAdditions, Preset
from shearpin.agents.protocol import Quota, Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core.errors import UsageError
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS

AGENT = KNOWN_AGENTS["gemini"]
TOOL_SUBJECTS = ("file_path", "command", "pattern", "dir_path", "query", "prompt")
MAX_SUBAGENTS = 256
PLAN = "your Google account's plan"
NO_LOGIN = 41
CREDITS_NOTICE = "[INFO] Using AI Credits"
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


class GeminiReader(PresetTranscript):
    program = "gemini"
    login = "Run `gemini` and sign in, or set a valid GEMINI_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._session = ""
        self._logs: dict[Path, LogFollower] = {}
        self._meter = UsageMeter("google")
        self._subscription = _auth(turn.env) == "oauth-personal"
        self._reply = ""
        self._tool = ("", "")
        self._error: str | None = None

    def usage(self) -> Usage:
        self._follow_logs()
        return self._meter.usage() + Usage(subscription=self._subscription and not self.quota)

    def feed(self, data: bytes, *, stderr: bool) -> None:
        # No event tells of paid credits. Only the program itself writes to standard error.
        if stderr and CREDITS_NOTICE in self._stderr.raw() + data.decode(errors="replace"):
            self.quota = Quota(overage=True)
            self.warning = (
                "gemini is set to spend paid credits, which needs --allow-overage. "
                'To keep to your plan, set billing.overageStrategy to "never" in its settings'
            )
        super().feed(data, stderr=stderr)

    def _read(self, event: JsonObject) -> None:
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
        if status == NO_LOGIN and self._turn.answered_before:
            # It checks its token online at each start, and takes any failure for a missing login.
            return self._fail(f"gemini could not confirm its login. If that lasts: {self.login}", "overload")
        if status == NO_LOGIN or http == 401 or _BAD_KEY.search(self._error or ""):
            return self._cannot_log_in()
        if self._error is None or status is None:
            return None
        cause = wrapped[1] if (wrapped := _WRAPPED.match(self._error)) else self._error
        if _SPENT.search(cause) or (http == 429 and "TerminalQuotaError" in self._stderr.raw()):
            return self._fail(cause, "quota", _reset(cause))
        return self._fail(cause, self._failure(http) if http or _NO_NETWORK.search(cause) else "unknown")

    def _follow_logs(self) -> None:
        """Its events have no usage until the last, but it records each answer in the session's file."""
        if not self._session:
            return
        if self._logs:
            found = find(next(iter(self._logs)).parent, f"{self._session}/*.jsonl")[:MAX_SUBAGENTS]
        else:
            folder = self._turn.written_at(AGENT.folder.locate(self._turn.env))
            found = find(folder, f"tmp/*/chats/session-*-{self._session[:8]}.jsonl")[-1:]
        if len(self._logs) <= MAX_SUBAGENTS:
            self._logs |= {path: LogFollower(path) for path in found if path not in self._logs}
        for log in self._logs.values():
            for record in log.news():
                if record.text("type") == "gemini":
                    self._answered |= bool(record["tokens"])
                    request = _request(record.text("model"), record["tokens"], "input", "total")
                    self._meter.record(record.text("id"), request)

    def _count_the_rest(self, stats: JsonObject) -> None:
        """Side requests, such as the one that picks a model, are in the totals but not in the session."""
        # Twice, since sub-agents' files are found through the session's.
        self._follow_logs()
        self._follow_logs()
        models = stats["models"]
        used = [name for name in models.names() if models[name].count("total_tokens")]
        model = min(used, key=lambda name: models[name].count("total_tokens") or 0, default="")
        self._meter.reach(_request(model, stats, "input_tokens", "total_tokens"))


def _request(model: str, tokens: JsonObject, sent: str, total: str) -> ModelRequest:
    """Its input includes what was cached, and its output leaves out thoughts."""
    prompt, cached, whole = (tokens.count(name) or 0 for name in (sent, "cached", total))
    return ModelRequest(model, max(prompt - cached, 0), cached, 0, max(whole - prompt, 0))


def _reset(cause: str) -> float | None:
    if not (found := _WAIT.search(cause)):
        return None
    hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return time.time() + 3600 * hours + 60 * minutes + seconds + 1


def _settings_files(env: Mapping[str, str]) -> list[Path]:
    """Later files win."""
    usual = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
    system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{usual}/settings.json")
    user = AGENT.folder.locate(env) / "settings.json"
    # It reads its settings before `--skip-trust` takes effect, so that flag leaves the project's out.
    trusts_all = account.stored(user)["security"]["folderTrust"].raw.get("enabled") is False
    trusted = trusts_all or env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
    project = account.project_folders(env)[-1:] if trusted else []
    projects = [folder / ".gemini/settings.json" for folder in project]
    return [system.with_name("system-defaults.json"), user, *projects, system]


def _variables(env: Mapping[str, str]) -> account.AgentVariables:
    """It reads the nearest `.env` file only, and that replaces no variable."""
    variables = account.AgentVariables(env)
    folders = (*reversed(account.project_folders(env)), AGENT.folder.locate(env).parent)
    files = (folder / name for folder in folders for name in (".gemini/.env", ".env"))
    if nearest := next(filter(os.path.exists, files), None):
        variables.add_missing(nearest, account.env_file(nearest))
    return variables


def _auth(env: Mapping[str, str]) -> str:
    """How it will log in. Its settings win over any variable."""
    if chosen := _chosen_auth(env):
        return chosen
    variables = _variables(env)
    if variables.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    return "vertex-ai" if variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true" else "gemini-api-key"


def _chosen_auth(env: Mapping[str, str]) -> str:
    choices = (account.stored(file)["security"]["auth"].text("selectedType") for file in _settings_files(env))
    return next(filter(None, reversed(list(choices))), "")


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
        case "gemini-api-key" if key := _variables(env).provider_key("gemini"):
            # Unsetting the key would not be enough.
            signed_in = account.stored(AGENT.folder.locate(env) / "oauth_creds.json")
            return f"{key}, not {PLAN} (choose that with /auth in gemini)" if signed_in else key
    return None


def _prepare(turn: Turn) -> LaunchAdditions:
    # Its own sandbox is a container, which cannot be started from inside Shearpin's.
    return LaunchAdditions(
        env={"GEMINI_SANDBOX": "false"} if turn.sandboxed else {}, stdin=_pointer_to_prompt(turn)
    )


def _pointer_to_prompt(turn: Turn) -> Path | None:
    """It takes each `@word` on its input for a file to attach, and rewrites it. A file that it reads stays whole."""
    if b"@" not in turn.prompt.read_bytes():
        return None
    path = str(turn.prompt)
    if "@" in path:
        path = os.path.relpath(path, turn.env.get("PWD", turn.workspace))
    pointer = turn.exchange / "gemini-input.md"
    # Its tool for reading cuts a line at 2,000 characters.
    words = "Read all of it first, with `cat` if a line comes back cut short. Then do what it says."
    pointer.write_bytes(os.fsencode(f"Your task is in the file {path}\n{words}\n"))
    return pointer


PRESET = Preset(
    agent=AGENT,
    install="npm install -g @google/gemini-cli",
    reader=GeminiReader,
    billing=_billing,
    cloud_switch=r"GOOGLE_GENAI_USE_\w+",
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
    acp=Dialect(
        programs=("gemini", "gemini-cli"),
        # Each run has a new workspace, and nobody is there to trust it.
        env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        sandboxed_env={"GEMINI_SANDBOX": "false"},
        folder_flag="--include-directories",
        model_flag="--model",
        counting="gemini",
    ),
)
