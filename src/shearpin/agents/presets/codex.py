"""This is the preset for Codex.

Codex's output shows neither its quota nor what a turn has spent so far. Those come from its "rollouts",
the log files that it keeps of its threads.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime

from shearpin.agents import account
from shearpin.agents.preset import LaunchAdditions, Preset, SandboxTrial
from shearpin.agents.presets.codex_rollouts import Rollouts
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core import toml
from shearpin.core.errors import UsageError
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import Dialect
from shearpin.system.user_files import read_text_or_empty

AGENT = KNOWN_AGENTS["codex"]
PLAN = "your ChatGPT subscription"

# Codex's errors have no codes, so their text is matched. Its first retry after a 401 is allowed, since that
# may renew a token.
_LOGGED_OUT = re.compile(
    r"(Reconnecting\.\.\. [2-9]/\d+ \()?unexpected status 401|Your access token could not be"
)
_QUOTA_SPENT = re.compile(
    r"hit your (usage limit|spend cap)|Quota exceeded|out of credits|unexpected status 402"
)
# This captures the time in "Try again at 3:05 PM" or "try again at Jan 2nd, 2026 3:05 PM".
_RESET = re.compile(r"ry again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")
_TEMPORARY = re.compile(
    r"status:? (408|429|5\d\d)|rate limit|high demand|at capacity|overloaded|disconnected|timed out|connection"
    # In an outage, Codex's gateway cannot route a request, or answers 404 with no reason.
    r"|workspace routing|status 404 Not Found: Unknown error",
    re.IGNORECASE,
)
_STATUS = re.compile(r"unexpected status (\d{3})")
# This matches the ways in which Python, Node, Go, Rust and Java report a socket that the sandbox refused.
_SOCKET_REFUSED = re.compile(
    r"(?:socket|bind|listen|connect)(?s:.{0,200}?)(?:EPERM|Operation not permitted)", re.IGNORECASE
)
_NETWORK_SETTING = "sandbox_workspace_write.network_access"
# These tools fail when they cannot write to their cache. Others go on without it.
_CACHE_VARIABLES = ("UV_CACHE_DIR", "GOCACHE", "npm_config_cache")
# This captures the command inside the `bash -lc '...'` that Codex wraps around it.
_SHELL_WRAPPER = re.compile(r"""\S*sh -l?c (['"]?)(.*)\1""", re.DOTALL)
_THREAD_ID = re.compile(r"[\w-]{1,64}")
_MAX_SEARCHED_CHARACTERS = 100_000


class CodexReader(PresetTranscript):
    program = "codex"
    login_advice = "Run `codex login`, or set a valid CODEX_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._rollouts = Rollouts(turn.written_at(AGENT.folder.locate(turn.env)), self._notice_refused_socket)
        self._has_plan = _describe_login(turn.env) == PLAN

    def usage(self) -> Usage:
        self._follow_rollouts()
        on_plan = self._has_plan and self._rollouts.provider == "openai"
        on_credits = self._rollouts.used_credits or self._rollouts.may_hide_credits
        return self._rollouts.usage() + Usage(subscription=on_plan and not on_credits)

    def _handle_exit(self, status: int | None) -> None:
        if self._has_plan and self._rollouts.may_hide_credits:
            self.warning = (
                "codex did not say how much of its quota is used, and the account has paid credits that it "
                "may be spending. Its turns count toward max_cost; raise that with --max-cost"
            )

    def _handle_event(self, event: JsonObject) -> None:
        match event.text("type"):
            case "thread.started" if _THREAD_ID.fullmatch(event.text("thread_id")):
                self._rollouts.thread_id = event.text("thread_id")
            case "turn.started":
                self._set_activity("Thinking")
            case "item.started" | "item.completed":
                self._handle_item(event["item"])
            case "error" if _LOGGED_OUT.match(event.text("message")):
                self._note_failed_login()
            case "error" if event.text("message").startswith("Reconnecting"):
                # Record the retry, so that the turn can be ended if Codex sleeps for an hour or waits
                # for the network for ever. Read the rollouts first, since an earlier answer there
                # would clear the retry.
                self._follow_rollouts()
                self._note_retry(_parse_retry_reason(event.text("message")))
            case "turn.failed":
                self._handle_failed_turn(event["error"].text("message"))
            case "turn.completed":
                self._follow_rollouts()
                self._rollouts.record_total(event["usage"])

    def _handle_item(self, item: JsonObject) -> None:
        # Any item shows that the model answered, except one of type "error", which is only
        # a warning from Codex.
        if item.text("type") != "error":
            self._note_answer()
        match item.text("type"):
            case "agent_message":
                self._handle_whole_message(item.text("text"))
            case "command_execution" if item.text("status") == "declined":
                self._note_denial("Bash", item.text("command"))
            case "command_execution":
                wrapped = _SHELL_WRAPPER.fullmatch(item.text("command"))
                self._set_activity("Bash", wrapped[2] if wrapped else item.text("command"))
                self._notice_refused_socket(item.text("aggregated_output"))
            case "file_change":
                self._set_activity(
                    "Edit", ", ".join(change.text("path") for change in item.objects("changes"))
                )
            case "mcp_tool_call":
                self._set_activity(item.text("tool"))
            case "web_search":
                self._set_activity("Search", item.text("query"))

    def _notice_refused_socket(self, output: str) -> None:
        if not self._turn.sandboxed and _SOCKET_REFUSED.search(output[-_MAX_SEARCHED_CHARACTERS:]):
            self.warning = (
                "codex's own sandbox refused a command a socket, so it may be unable to run your checks. "
                f"To allow sockets, and the network, give --agent-arg=--config={_NETWORK_SETTING}=true"
            )

    def _handle_failed_turn(self, message: str) -> None:
        # Read the rollouts first. Some tool calls print no event, and then only a rollout shows that the
        # model answered.
        self._follow_rollouts()
        if _LOGGED_OUT.match(message):
            self._note_failed_login()
        # For some refusals the message is the server's whole JSON body.
        cause = JsonObject.parse(message.encode(errors="replace"))["error"].text("message") or message
        if "Incomplete response" in cause:
            # Count a truncated answer as an answer, although it reports no usage. The failure is then not
            # fatal, and the next turn may do better.
            self._note_answer()
        if _QUOTA_SPENT.search(cause):
            resets_at = None
            if self.quota and self.quota.used == 1:  # `used` is a share, so 1 means all of the quota.
                resets_at = self.quota.resets_at
            self._note_failure(cause, "quota", resets_at or _parse_reset_time(cause))
        elif _TEMPORARY.search(cause):
            self._note_failure(cause, "overload")
        elif status := _STATUS.match(message):
            self._note_failure(cause, self._classify_status(int(status[1])))
        elif cause != message:
            # The message was a JSON body, which happens only for status 400.
            self._note_failure(cause, "bad request")
        else:
            self._note_failure(cause, "unknown")

    def _follow_rollouts(self) -> None:
        if self._rollouts.read_new_records():
            self._note_answer()
        self.quota = self._rollouts.quota


def _parse_retry_reason(notice: str) -> str:
    """Return the part in brackets of `Reconnecting... 1/5 (reason)`."""
    reason = notice.partition(" (")[2].removesuffix(")")
    if "status 401" in reason:
        # Drop the details of a 401, which may quote the key.
        return reason.partition(":")[0]
    return reason or notice


def _parse_reset_time(message: str) -> float | None:
    """Return the reset time in an error. Codex gives local time, without seconds, and without a date if it is today."""
    if match := _RESET.search(message):
        day = match[1] + match[2] if match[1] else f"{date.today():%b %d, %Y}"
        with suppress(ValueError, OverflowError):
            # Add a minute, because the message leaves out the seconds.
            return datetime.strptime(f"{day} {match[3]}", "%b %d, %Y %I:%M %p").timestamp() + 60
    return None


def _describe_login(env: Mapping[str, str]) -> str | None:
    auth = account.read_json_file(AGENT.folder.locate(env) / "auth.json")
    plan = PLAN if auth["tokens"] and not auth.text("OPENAI_API_KEY") else None
    if env.get("CODEX_API_KEY"):
        return account.describe_api_key("CODEX_API_KEY", plan)
    if auth.text("OPENAI_API_KEY"):
        return "the API key from `codex login`"
    return plan


def _describe_billing(env: Mapping[str, str], model: str | None) -> str | None:
    """Return what Codex will bill, or None if its settings name a provider other than OpenAI."""
    if not _uses_openai(env):
        return None
    return _describe_login(env)


def _uses_openai(env: Mapping[str, str]) -> bool:
    settings = _read_settings(env)
    profile = settings["profiles"][settings.text("profile")]
    return (profile.text("model_provider") or settings.text("model_provider")) in ("", "openai")


def _read_settings(env: Mapping[str, str]) -> JsonObject:
    with suppress(ValueError):
        return JsonObject(
            toml.loads(read_text_or_empty(AGENT.folder.locate(env) / "config.toml", account.MAX_SETTINGS))
        )
    return JsonObject()


def _find_endpoints(env: Mapping[str, str]) -> Mapping[str, str]:
    """Return the server in Codex's settings, for the guard to forward to.

    The user's own OPENAI_BASE_URL is replaced. Codex ignores that variable, so Codex's key must not be
    sent to the server that it names.
    """
    if _describe_billing(env, None) == PLAN or not _uses_openai(env):
        raise UsageError(
            "[guard] works for codex only with an OpenAI API key, such as CODEX_API_KEY; or remove [guard]"
        )
    return {"OPENAI_BASE_URL": _read_settings(env).text("openai_base_url"), "OPENAI_API_BASE": ""}


def _point_at_guard(turn: Turn) -> LaunchAdditions:
    """With `[guard]`, send Codex's requests through Shearpin's proxy."""
    if not turn.guarded:
        return LaunchAdditions()
    return LaunchAdditions((f'--config=openai_base_url="{turn.env["OPENAI_BASE_URL"]}"',))


def _prepare_own_sandbox(turn: Turn, args: Sequence[str]) -> LaunchAdditions:
    """Give Codex's commands caches that last for the run, because its sandbox makes the user's caches read-only."""
    caches = turn.exchange.parent / "codex-caches"
    caches.mkdir(exist_ok=True)
    env = {name: str(caches / name.lower()) for name in _CACHE_VARIABLES}
    if not _has_network(turn.env, args):
        # Keep `uv run` from rebuilding the project in the copied environment, which would
        # fail with no network.
        env["UV_NO_SYNC"] = "1"
    return LaunchAdditions((f"--add-dir={caches}",), env)


def _has_network(env: Mapping[str, str], args: Sequence[str]) -> bool:
    in_args = any(f"{_NETWORK_SETTING}=true" in arg.replace(" ", "") for arg in args)
    return in_args or _read_settings(env)["sandbox_workspace_write"].flag("network_access")


PRESET = Preset(
    agent=AGENT,
    install="npm install -g @openai/codex",
    reader=CodexReader,
    billing=_describe_billing,
    model_files=("config.toml",),
    prepare=_point_at_guard,
    endpoints=_find_endpoints,
    # Forbid login shells, which reset PATH on some systems and so lose the workspace's virtual environment.
    flags=("exec", "--json", "--config=allow_login_shell=false"),
    confinement=("--sandbox=workspace-write", '--config=approval_policy="never"'),
    # Inside Shearpin's sandbox, turn Codex's own off. It may fail to start there, and
    # gives commands no network.
    confinement_when_sandboxed=("--sandbox=danger-full-access", '--config=approval_policy="never"'),
    confinement_flags=("-s", "--sandbox", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox"),
    # Test Codex's sandbox first. In many containers it cannot start, and Codex then spends whole turns on
    # commands that all fail.
    sandbox_trial=SandboxTrial(
        ("sandbox", "--", "true"),
        refusal="^(bwrap|sandbox-exec): .*",
        off_argument="--sandbox=danger-full-access",
    ),
    prepare_own_sandbox=_prepare_own_sandbox,
    folder_flag="--add-dir",
    # Codex sets these variables for the commands that it runs. They are removed before Codex starts, or it
    # would act as a sub-process of another Codex.
    session_variables=(
        "CODEX_CI",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
    ),
    acp=Dialect(programs=("codex-acp",)),
)
