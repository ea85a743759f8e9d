"""Codex."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime

from shearpin.agents import account
from shearpin.agents.preset import Dialect, LaunchAdditions, Preset, SandboxTrial
from shearpin.agents.presets.codex_rollouts import Rollouts
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.core import toml
from shearpin.core.errors import UsageError
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.user_files import text_of

AGENT = KNOWN_AGENTS["codex"]
PLAN = "your ChatGPT subscription"

# Its errors have no codes, only words. The first retry after a 401 is fair: it may renew a token.
_LOGGED_OUT = re.compile(
    r"(Reconnecting\.\.\. [2-9]/\d+ \()?unexpected status 401|Your access token could not be"
)
_SPENT = re.compile(r"hit your (usage limit|spend cap)|Quota exceeded|out of credits|unexpected status 402")
_RESET = re.compile(r"ry again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")
_TEMPORARY = re.compile(
    r"status:? (408|429|5\d\d)|rate limit|high demand|at capacity|overloaded|disconnected|timed out|connection"
    # In an outage its gateway cannot route a request, or answers 404 with no reason.
    r"|workspace routing|status 404 Not Found: Unknown error",
    re.IGNORECASE,
)
_STATUS = re.compile(r"unexpected status (\d{3})")
# How Python, Node, Go, Rust and Java report a socket that the sandbox refused.
_SOCKET_REFUSED = re.compile(
    r"(?:socket|bind|listen|connect)(?s:.{0,200}?)(?:EPERM|Operation not permitted)", re.IGNORECASE
)
_NETWORK_SETTING = "sandbox_workspace_write.network_access"
# These tools fail when they cannot write to their cache. Others go on without it.
_CACHE_VARIABLES = ("UV_CACHE_DIR", "GOCACHE", "npm_config_cache")
_SHELL_WRAPPER = re.compile(r"""\S*sh -l?c (['"]?)(.*)\1""", re.DOTALL)
_THREAD = re.compile(r"[\w-]{1,64}")


class CodexReader(PresetTranscript):
    program = "codex"
    login = "Run `codex login`, or set a valid CODEX_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._rollouts = Rollouts(turn.written_at(AGENT.folder.locate(turn.env)))
        self._has_plan = _login(turn.env) == PLAN

    def usage(self) -> Usage:
        self._follow_rollouts()
        on_plan = self._has_plan and self._rollouts.provider == "openai"
        on_credits = self._rollouts.used_credits or self._rollouts.may_hide_credits
        return self._rollouts.usage() + Usage(subscription=on_plan and not on_credits)

    def _exited(self, status: int | None) -> None:
        if self._has_plan and self._rollouts.may_hide_credits:
            self.warning = (
                "codex did not say how much of its quota is used, and the account has paid credits that it "
                "may be spending. Its turns count toward max_cost; raise that with --max-cost"
            )

    def _read(self, event: JsonObject) -> None:
        match event.text("type"):
            case "thread.started" if _THREAD.fullmatch(event.text("thread_id")):
                self._rollouts.thread = event.text("thread_id")
            case "turn.started":
                self._do("Thinking")
            case "item.started" | "item.completed":
                self._item(event["item"])
            case "error" if _LOGGED_OUT.match(event.text("message")):
                self._cannot_log_in()
            case "error" if event.text("message").startswith("Reconnecting"):
                # It may now sleep for an hour, or wait for the network for ever.
                self._follow_rollouts()
                self._retry(_reason(event.text("message")))
            case "turn.failed":
                self._turn_failed(event["error"].text("message"))
            case "turn.completed":
                self._follow_rollouts()
                self._rollouts.count(event["usage"])

    def _item(self, item: JsonObject) -> None:
        # An item of type "error" is only a warning.
        if item.text("type") != "error":
            self._heard()
        match item.text("type"):
            case "agent_message":
                self._say_whole(item.text("text"))
            case "command_execution" if item.text("status") == "declined":
                self._deny("Bash", item.text("command"))
            case "command_execution":
                wrapped = _SHELL_WRAPPER.fullmatch(item.text("command"))
                self._do("Bash", wrapped[2] if wrapped else item.text("command"))
                self._notice_refused_socket(item.text("aggregated_output"))
            case "file_change":
                self._do("Edit", ", ".join(change.text("path") for change in item.each("changes")))
            case "mcp_tool_call":
                self._do(item.text("tool"))
            case "web_search":
                self._do("Search", item.text("query"))

    def _notice_refused_socket(self, output: str) -> None:
        if not self._turn.sandboxed and _SOCKET_REFUSED.search(output[-100_000:]):
            self.warning = (
                "codex's own sandbox refused a command a socket, so it may be unable to run your checks. "
                f"To allow sockets, and the network, give --agent-arg=--config={_NETWORK_SETTING}=true"
            )

    def _turn_failed(self, message: str) -> None:
        # Some tool calls print no event, and only the rollout shows that the model answered.
        self._follow_rollouts()
        if _LOGGED_OUT.match(message):
            self._cannot_log_in()
        # For some refusals the message is the server's whole JSON body.
        cause = JsonObject.parse(message.encode(errors="replace"))["error"].text("message") or message
        if "Incomplete response" in cause:
            # An answer that was cut short has no usage, but the next one may do better.
            self._heard()
        if _SPENT.search(cause):
            full = self.quota.resets_at if self.quota and self.quota.used == 1 else None
            self._fail(cause, "quota", full or _reset(cause))
        elif _TEMPORARY.search(cause):
            self._fail(cause, "overload")
        elif status := _STATUS.match(message):
            self._fail(cause, self._failure(int(status[1])))
        else:
            # Only for status 400 is the message a JSON body.
            self._fail(cause, "unknown" if cause == message else "bad request")

    def _follow_rollouts(self) -> None:
        if self._rollouts.follow():
            self._heard()
        self.quota = self._rollouts.quota


def _reason(notice: str) -> str:
    """The part in brackets of `Reconnecting... 1/5 (reason)`. The reason for a 401 may quote the key."""
    reason = notice.partition(" (")[2].removesuffix(")")
    return reason.partition(":")[0] if "status 401" in reason else reason or notice


def _reset(message: str) -> float | None:
    """It gives the local time, without its seconds and, if that is today, without a date."""
    if found := _RESET.search(message):
        day = found[1] + found[2] if found[1] else f"{date.today():%b %d, %Y}"
        with suppress(ValueError, OverflowError):
            return datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p").timestamp() + 60
    return None


def _login(env: Mapping[str, str]) -> str | None:
    auth = account.stored(AGENT.folder.locate(env) / "auth.json")
    plan = PLAN if auth["tokens"] and not auth.text("OPENAI_API_KEY") else None
    if env.get("CODEX_API_KEY"):
        return account.api_key("CODEX_API_KEY", plan)
    return "the API key from `codex login`" if auth.text("OPENAI_API_KEY") else plan


def _billing(env: Mapping[str, str], model: str | None) -> str | None:
    """Unknown if its settings name another provider."""
    return _login(env) if _asks_openai(env) else None


def _asks_openai(env: Mapping[str, str]) -> bool:
    settings = _settings(env)
    profile = settings["profiles"][settings.text("profile")]
    return (profile.text("model_provider") or settings.text("model_provider")) in ("", "openai")


def _settings(env: Mapping[str, str]) -> JsonObject:
    with suppress(ValueError):
        return JsonObject(toml.loads(text_of(AGENT.folder.locate(env) / "config.toml", account.MAX_SETTINGS)))
    return JsonObject()


def _endpoints(env: Mapping[str, str]) -> Mapping[str, str]:
    """It ignores OPENAI_BASE_URL, so that is not where its key may be sent."""
    if _billing(env, None) == PLAN or not _asks_openai(env):
        raise UsageError(
            "[guard] works for codex only with an OpenAI API key, such as CODEX_API_KEY; or remove [guard]"
        )
    return {"OPENAI_BASE_URL": _settings(env).text("openai_base_url"), "OPENAI_API_BASE": ""}


def _prepare(turn: Turn) -> LaunchAdditions:
    return LaunchAdditions(
        (f'--config=openai_base_url="{turn.env["OPENAI_BASE_URL"]}"',) if turn.guarded else ()
    )


def _prepare_own_sandbox(turn: Turn, args: Sequence[str]) -> LaunchAdditions:
    """Its sandbox makes the user's caches read-only, so its commands get caches that last for the run."""
    caches = turn.exchange.parent / "codex-caches"
    caches.mkdir(exist_ok=True)
    env = {name: str(caches / name.lower()) for name in _CACHE_VARIABLES}
    if not _has_network(turn.env, args):
        # `uv run` would rebuild the project in the copied environment, and fail for want of the network.
        env["UV_NO_SYNC"] = "1"
    return LaunchAdditions((f"--add-dir={caches}",), env)


def _has_network(env: Mapping[str, str], args: Sequence[str]) -> bool:
    in_args = any(f"{_NETWORK_SETTING}=true" in arg.replace(" ", "") for arg in args)
    return in_args or _settings(env)["sandbox_workspace_write"].flag("network_access")


PRESET = Preset(
    agent=AGENT,
    install="npm install -g @openai/codex",
    reader=CodexReader,
    billing=_billing,
    model_files=("config.toml",),
    prepare=_prepare,
    endpoints=_endpoints,
    # A login shell resets PATH on some systems, and loses the workspace's virtual environment.
    flags=("exec", "--json", "--config=allow_login_shell=false"),
    confinement=("--sandbox=workspace-write", '--config=approval_policy="never"'),
    # Its own sandbox may not start inside another, and gives commands no network.
    when_sandboxed=("--sandbox=danger-full-access", '--config=approval_policy="never"'),
    confinement_flags=("-s", "--sandbox", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox"),
    # In many containers it cannot, and Codex then spends whole turns on commands that all fail.
    sandbox_trial=SandboxTrial(
        ("sandbox", "--", "true"), refusal="^(bwrap|sandbox-exec): .*", off="--sandbox=danger-full-access"
    ),
    prepare_own_sandbox=_prepare_own_sandbox,
    folder_flag="--add-dir",
    markers=(
        "CODEX_CI",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
    ),
    acp=Dialect(programs=("codex-acp",)),
)
