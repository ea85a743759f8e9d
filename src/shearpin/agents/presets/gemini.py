"""This is the preset for Gemini CLI."""

import os
import re
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.log_follower import LogFollower, find_paths
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.agents.output import MAX_LAST_WORDS
from shearpin.agents.preset import LaunchAdditions, Preset
from shearpin.agents.protocol import Quota, Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core.errors import UsageError
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import Dialect

AGENT = KNOWN_AGENTS["gemini"]
TOOL_SUBJECTS = ("file_path", "command", "pattern", "dir_path", "query", "prompt")
"""The arguments that say what a tool call works on. The user is shown the first that the call includes."""
MAX_SUBAGENTS = 256
PLAN = "your Google account's plan"
NO_LOGIN = 41
"""Gemini CLI exits with this status when it has no login."""
CREDITS_NOTICE = "[INFO] Using AI Credits"
# This recovers the HTTP status from Gemini CLI's exit status, which is the HTTP status modulo 256. None of
# its events has the HTTP status.
HTTP_STATUSES = {
    status % 256: status for status in (400, 401, 402, 403, 404, 408, 429, 499, *range(500, 505), 529)
}

_SESSION_ID = re.compile(r"[\w-]{8,64}")
_SESSION_ID_CHARACTERS_IN_FILE_NAME = 8
_API_ERROR_WRAPPER = re.compile(r"\[API Error: (.*)\]", re.DOTALL)
_BAD_KEY = re.compile(r"API key (not valid|expired)|API_KEY_INVALID|reported as leaked")
_NO_NETWORK = re.compile(
    r"fetch failed|terminated|socket|ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|timed? ?out", re.I
)
_QUOTA_SPENT = re.compile(r"exhausted your|spending cap|limit: 0\b")
# This captures the hours, minutes and seconds in "reset after 1h2m3s" or "retry in 34.5s".
_WAIT = re.compile(
    r"(?:reset|retry) (?:after|in) (?=\d)(?:(\d{1,4})h)?(?:(\d{1,2})m(?!s))?(?:(\d{1,7})[.\d]*s)?"
)


class GeminiReader(PresetTranscript):
    program = "gemini"
    login_advice = "Run `gemini` and sign in, or set a valid GEMINI_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._session = ""
        self._logs: dict[Path, LogFollower] = {}
        self._meter = UsageMeter("google")
        self._subscription = _find_auth_type(turn.env) == "oauth-personal"
        self._reply = ""
        self._last_tool_and_subject = ("", "")
        self._error: str | None = None

    def usage(self) -> Usage:
        self._follow_logs()
        # `quota` is set only when paid credits are in use, and the plan then no longer covers the turn.
        return self._meter.usage() + Usage(subscription=self._subscription and not self.quota)

    def feed(self, data: bytes, *, stderr: bool) -> None:
        # No event reports paid credits, so look for the notice on standard error. Only Gemini CLI itself
        # writes there.
        if stderr and CREDITS_NOTICE in self._stderr.get_raw_text() + data.decode(errors="replace"):
            self.quota = Quota(overage=True)
            self.warning = (
                "gemini is set to spend paid credits, which needs --allow-overage. "
                'To keep to your plan, set billing.overageStrategy to "never" in its settings'
            )
        super().feed(data, stderr=stderr)

    def _handle_event(self, event: JsonObject) -> None:
        match event.text("type"):
            case "init" if _SESSION_ID.fullmatch(event.text("session_id")):
                self._session = event.text("session_id")
                self._set_activity("Thinking")
            case "message" if event.text("role") == "assistant":
                self._note_answer()
                self._reply = (self._reply + event.text("content"))[-2 * MAX_LAST_WORDS :]
                self._set_last_words(self._reply)
                self._text_monitor.add(event.text("content"))
            case "tool_use":
                self._note_answer()
                self._reply = ""
                self._text_monitor.begin()
                self._last_tool_and_subject = (
                    event.text("tool_name"),
                    event["parameters"].first_text(*TOOL_SUBJECTS),
                )
                self._set_activity(*self._last_tool_and_subject)
            case "tool_result" if event["error"].text("type") == "policy_violation":
                self._note_denial(*self._last_tool_and_subject)
            case "result":
                self._count_side_requests(event["stats"])
                if event.text("status") == "error":
                    self._error = event["error"].text("message")

    def _handle_exit(self, status: int | None) -> None:
        http_status = HTTP_STATUSES.get(status or 0)
        if status == NO_LOGIN and self._turn.answered_before:
            # The login worked earlier, so treat this as an outage. Gemini CLI checks its token online at each
            # start, and reports any failure as a missing login.
            self._note_failure(
                f"gemini could not confirm its login. If that lasts: {self.login_advice}", "overload"
            )
        elif status == NO_LOGIN or http_status == 401 or _BAD_KEY.search(self._error or ""):
            self._note_failed_login()
        elif self._error is not None and status is not None:
            self._handle_error(self._error, http_status)

    def _handle_error(self, cause: str, http_status: int | None) -> None:
        if wrapped := _API_ERROR_WRAPPER.match(cause):
            cause = wrapped[1]
        if _QUOTA_SPENT.search(cause) or (
            http_status == 429 and "TerminalQuotaError" in self._stderr.get_raw_text()
        ):
            self._note_failure(cause, "quota", _parse_reset_time(cause))
        elif http_status or _NO_NETWORK.search(cause):
            self._note_failure(cause, self._classify_status(http_status))
        else:
            self._note_failure(cause, "unknown")

    def _follow_logs(self) -> None:
        """Count the tokens of each answer in the session's log files.

        Gemini CLI's output cannot be used for this, because it reports usage only in its last event.
        """
        if not self._session:
            return
        # The first call finds the session's own file. Later calls find the sub-agents' files, in a folder beside it.
        if self._logs:
            paths = find_paths(next(iter(self._logs)).parent, f"{self._session}/*.jsonl")[:MAX_SUBAGENTS]
        else:
            # A sandbox redirects the writes to Gemini CLI's folder, so ask where they really land.
            folder = self._turn.written_at(AGENT.folder.locate(self._turn.env))
            paths = find_paths(
                folder, f"tmp/*/chats/session-*-{self._session[:_SESSION_ID_CHARACTERS_IN_FILE_NAME]}.jsonl"
            )[-1:]
        if len(self._logs) <= MAX_SUBAGENTS:
            self._logs |= {path: LogFollower(path) for path in paths if path not in self._logs}
        for log in self._logs.values():
            for record in log.read_new_records():
                if record.text("type") == "gemini":
                    self._answered |= bool(record["tokens"])
                    request = _make_request(record.text("model"), record["tokens"], "input", "total")
                    self._meter.record(record.text("id"), request)

    def _count_side_requests(self, stats: JsonObject) -> None:
        """Count the requests that are in the totals but not in the session, such as the one that picks a model."""
        # The logs are read twice. The first call may only find the session's file, and the second then finds
        # the sub-agents' files beside it.
        self._follow_logs()
        self._follow_logs()
        models = stats["models"]
        used = [name for name in models.names() if models[name].count("total_tokens")]
        # Assume that the least used model served the side requests.
        model = min(used, key=lambda name: models[name].count("total_tokens") or 0, default="")
        self._meter.record_running_total(_make_request(model, stats, "input_tokens", "total_tokens"))


def _make_request(model: str, tokens: JsonObject, input_key: str, total_key: str) -> ModelRequest:
    """Convert Gemini CLI's counts. Its input count includes cached tokens, and its output count leaves out thoughts."""
    prompt, cached, whole = (tokens.count(name) or 0 for name in (input_key, "cached", total_key))
    return ModelRequest(
        model,
        uncached_input=max(prompt - cached, 0),
        cache_read=cached,
        cache_write=0,
        output=max(whole - prompt, 0),
    )


def _parse_reset_time(cause: str) -> float | None:
    match = _WAIT.search(cause)
    if not match:
        return None
    hours, minutes, seconds = (int(part or 0) for part in match.groups())
    # Add a second, because the pattern drops any fraction of one.
    return time.time() + 3600 * hours + 60 * minutes + seconds + 1


def _list_settings_files(env: Mapping[str, str]) -> list[Path]:
    """Return the settings files, of which later ones win."""
    usual = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
    system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{usual}/settings.json")
    user = AGENT.folder.locate(env) / "settings.json"
    # Include the project's settings only if the user trusts the folder. `--skip-trust` makes no difference
    # here, because Gemini CLI reads its settings before that flag takes effect.
    trusts_all = account.read_json_file(user)["security"]["folderTrust"].raw.get("enabled") is False
    trusted = trusts_all or env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
    projects = []
    if trusted:
        projects = [folder / ".gemini/settings.json" for folder in account.list_project_folders(env)[-1:]]
    return [system.with_name("system-defaults.json"), user, *projects, system]


def _read_variables(env: Mapping[str, str]) -> account.AgentVariables:
    """Return Gemini CLI's variables. It reads only the nearest `.env` file, which never replaces a variable."""
    variables = account.AgentVariables(env)
    folders = (*reversed(account.list_project_folders(env)), AGENT.folder.locate(env).parent)
    files = (folder / name for folder in folders for name in (".gemini/.env", ".env"))
    if nearest := next(filter(os.path.exists, files), None):
        variables.add_missing(nearest, account.read_env_file(nearest))
    return variables


def _find_auth_type(env: Mapping[str, str]) -> str:
    """Return the way in which Gemini CLI will log in. Its settings win over any variable."""
    if chosen := _read_chosen_auth_type(env):
        return chosen
    variables = _read_variables(env)
    if variables.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    if variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return "vertex-ai"
    return "gemini-api-key"


def _read_chosen_auth_type(env: Mapping[str, str]) -> str:
    choices = (
        account.read_json_file(file)["security"]["auth"].text("selectedType")
        for file in _list_settings_files(env)
    )
    return next(filter(None, reversed(list(choices))), "")


def _find_endpoints(env: Mapping[str, str]) -> Mapping[str, str]:
    # Gemini CLI will not start if it has a base URL and its settings choose no way to log in.
    if _read_chosen_auth_type(env) != "gemini-api-key":
        raise UsageError(
            "[guard] works for gemini only with an API key, chosen with /auth in gemini; or remove [guard]"
        )
    return {}


def _describe_billing(env: Mapping[str, str], model: str | None) -> str | None:
    match _find_auth_type(env):
        case "oauth-personal":
            return PLAN
        case "vertex-ai":
            return "your Vertex AI project"
        case "gemini-api-key" if key := _read_variables(env).describe_provider_key("gemini"):
            if account.read_json_file(AGENT.folder.locate(env) / "oauth_creds.json"):
                # Point to /auth, because unsetting the key would not be enough to switch to the plan.
                return f"{key}, not {PLAN} (choose that with /auth in gemini)"
            return key
    return None


def _prepare(turn: Turn) -> LaunchAdditions:
    env = {}
    if turn.sandboxed:
        # Gemini CLI's own sandbox is a container, which cannot be started from inside Shearpin's sandbox.
        env["GEMINI_SANDBOX"] = "false"
    return LaunchAdditions(env=env, stdin=_write_pointer_to_prompt(turn))


def _write_pointer_to_prompt(turn: Turn) -> Path | None:
    """If the prompt contains `@`, write and return a short input that tells Gemini CLI to read the prompt's file.

    Gemini CLI treats each `@word` in its input as a file to attach, and rewrites it. It leaves the text
    of a file that it reads unchanged.
    """
    if b"@" not in turn.prompt.read_bytes():
        return None
    path = str(turn.prompt)
    if "@" in path:
        path = os.path.relpath(path, turn.env.get("PWD", turn.workspace))
    pointer = turn.exchange / "gemini-input.md"
    # Suggest `cat`, because Gemini CLI's tool for reading files truncates each line at 2,000 characters.
    words = "Read all of it first, with `cat` if a line comes back cut short. Then do what it says."
    pointer.write_bytes(os.fsencode(f"Your task is in the file {path}\n{words}\n"))
    return pointer


PRESET = Preset(
    agent=AGENT,
    install="npm install -g @google/gemini-cli",
    reader=GeminiReader,
    billing=_describe_billing,
    cloud_variable_pattern=r"GOOGLE_GENAI_USE_\w+",
    prepare=_prepare,
    endpoints=_find_endpoints,
    flags=("--output-format=stream-json", "--skip-trust"),
    # Use yolo mode, because every other mode refuses a command with a redirection. The file tools are still
    # limited to the allowed folders.
    confinement=("--approval-mode=yolo",),
    confinement_flags=("--approval-mode", "--yolo", "-y"),
    folder_flag="--include-directories",
    # Remove these variables before Gemini CLI starts, or it would act as a sub-process of another session.
    session_variables=(
        "GEMINI_CLI",
        "GEMINI_CLI_IDE_AUTH_TOKEN",
        "GEMINI_CLI_IDE_SERVER_PORT",
        "GEMINI_CLI_IDE_WORKSPACE_PATH",
    ),
    acp=Dialect(
        programs=("gemini", "gemini-cli"),
        # Trust the workspace in advance, because each run has a new one and no person is there to approve it.
        env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        sandboxed_env={"GEMINI_SANDBOX": "false"},
        folder_flag="--include-directories",
        model_flag="--model",
        counting="gemini",
    ),
)
