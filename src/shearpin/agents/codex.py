"""Codex."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.fields import Fields
from shearpin.agents.log import Log, find
from shearpin.agents.meter import Meter, Request
from shearpin.agents.preset import Preset, SandboxTrial
from shearpin.agents.protocol import Quota, Turn
from shearpin.agents.reader import Reader
from shearpin.core.usage import Usage
from shearpin.system.files import read_untrusted

PLAN = "your ChatGPT subscription"

# Its errors have no codes, only words. The first retry after a 401 is fair: it may renew a token.
_LOGGED_OUT = re.compile(
    r"(Reconnecting\.\.\. [2-9]/\d+ \()?unexpected status 401|Your access token could not be"
)
_SPENT = re.compile(r"hit your (usage limit|spend cap)|Quota exceeded|out of credits|unexpected status 402")
_RESET = re.compile(r"ry again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")
_TEMPORARY = re.compile(
    r"status:? (408|429|5\d\d)|rate limit|high demand|at capacity|overloaded|disconnected|timed out|connection",
    re.IGNORECASE,
)
_SHELL_WRAPPER = re.compile(r"""\S*sh -l?c (['"]?)(.*)\1""", re.DOTALL)
_THREAD = re.compile(r"[\w-]{1,64}")
# In the order of `Request`, but the first bucket includes the next two.
BUCKETS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


class CodexReader(Reader):
    program = "codex"
    login = "Run `codex login`, or set a valid CODEX_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._thread = ""
        self._rollout: Log | None = None
        self._meter = Meter("openai")
        self._model = ""
        self._on_plan = False

    def usage(self) -> Usage:
        self._follow_rollout()
        overage = bool(self.quota and self.quota.overage)
        return self._meter.usage() + Usage(subscription=self._on_plan and not overage)

    def _read(self, event: Fields) -> None:
        match event.text("type"):
            case "thread.started" if _THREAD.fullmatch(event.text("thread_id")):
                self._thread = event.text("thread_id")
            case "turn.started":
                self._do("Thinking")
            case "item.started" | "item.completed":
                self._item(event["item"])
            case "error" if _LOGGED_OUT.match(event.text("message")):
                self._cannot_log_in()
            case "error" if event.text("message").startswith("Reconnecting"):
                # It may now sleep for an hour, or wait for the network for ever.
                self._follow_rollout()
                self._retry(_reason(event.text("message")))
            case "turn.failed":
                self._turn_failed(event["error"].text("message"))
            case "turn.completed":
                self._follow_rollout()
                self._count(event["usage"])

    def _item(self, item: Fields) -> None:
        # An item of type "error" is only a warning.
        if item.text("type") != "error":
            self._heard()
        match item.text("type"):
            case "agent_message":
                self._say(item.text("text"))
            case "command_execution" if item.text("status") == "declined":
                self._deny("Bash", item.text("command"))
            case "command_execution":
                wrapped = _SHELL_WRAPPER.fullmatch(item.text("command"))
                self._do("Bash", wrapped[2] if wrapped else item.text("command"))
            case "file_change":
                self._do("Edit", ", ".join(change.text("path") for change in item.each("changes")))
            case "mcp_tool_call":
                self._do(item.text("tool"))
            case "web_search":
                self._do("Search", item.text("query"))

    def _turn_failed(self, message: str) -> None:
        # Some tool calls print no event, and only the rollout shows that the model answered.
        self._follow_rollout()
        if _LOGGED_OUT.match(message):
            self._cannot_log_in()
        # For some refusals the message is the server's whole JSON body.
        cause = Fields.parse(message.encode(errors="replace"))["error"].text("message") or message
        if _SPENT.search(cause):
            full = self.quota.resets_at if self.quota and self.quota.used == 1 else None
            self._fail(cause, "quota", full or _reset(cause))
        else:
            self._fail(cause, "overload" if _TEMPORARY.search(cause) else None)

    def _follow_rollout(self) -> None:
        """The log that it keeps of a thread has the spend of a live, failed or killed turn, and the quota."""
        if self._thread and not self._rollout:
            # A folder for each day. Only the last few are searched, as there may be years of them.
            for day in find(_folder(self._turn.env), "sessions/*/*/*")[-3:]:
                for path in find(day, f"rollout-*-{self._thread}.jsonl"):
                    self._rollout = Log(path)
        for record in self._rollout.news() if self._rollout else ():
            payload = record["payload"]
            match record.text("type"):
                case "session_meta":
                    self._on_plan = (
                        payload.text("model_provider") == "openai" and _login(self._turn.env) == PLAN
                    )
                case "turn_context":
                    self._model = payload.text("model")
                case "token_usage_record":
                    self._count(payload["thread_token_usage"])
                case "event_msg":
                    # The same total, only after the tools have run. Older versions write nothing else.
                    self._count(payload["info"]["total_token_usage"])
                    self.quota = _quota(payload["rate_limits"]) or self.quota

    def _count(self, running_total: Fields) -> None:
        sent, cache_read, cache_write, output = (running_total.count(name) or 0 for name in BUCKETS)
        fresh = max(sent - cache_read - cache_write, 0)
        if self._meter.reach(Request(self._model, fresh, cache_read, cache_write, output)):
            self._heard()


def _reason(notice: str) -> str:
    """The part in brackets of `Reconnecting... 1/5 (reason)`. The reason for a 401 may quote the key."""
    reason = notice.partition(" (")[2].removesuffix(")")
    return reason.partition(":")[0] if "status 401" in reason else reason or notice


def _quota(limits: Fields) -> Quota | None:
    windows = (limits["primary"], limits["secondary"])
    # Of two that are full, the later one to reset is the one to wait for.
    fullest = max(windows, key=lambda w: (w.share("used_percent", 100) or 0, w.moment("resets_at") or 0))
    if (used := fullest.share("used_percent", 100)) is None:
        return None
    # It goes on to credits without a word.
    return Quota(
        used, fullest.moment("resets_at"), overage=used == 1 and limits["credits"].flag("has_credits")
    )


def _reset(message: str) -> float | None:
    """It gives the local time, without its seconds and, if that is today, without a date."""
    if found := _RESET.search(message):
        day = found[1] + found[2] if found[1] else f"{date.today():%b %d, %Y}"
        with suppress(ValueError, OverflowError):
            return datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p").timestamp() + 60
    return None


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or account.home(env) / ".codex")


def _login(env: Mapping[str, str]) -> str | None:
    auth = account.stored(_folder(env) / "auth.json")
    plan = PLAN if auth["tokens"] and not auth.text("OPENAI_API_KEY") else None
    if env.get("CODEX_API_KEY"):
        return account.api_key("CODEX_API_KEY", plan)
    return "the API key from `codex login`" if auth.text("OPENAI_API_KEY") else plan


def _billing(env: Mapping[str, str], model: str | None) -> str | None:
    """Unknown if its settings name another provider."""
    with suppress(ValueError):
        text = read_untrusted((_folder(env) / "config.toml").resolve(), account.MAX_SETTINGS) or b""
        if tomllib.loads(text.decode()).get("model_provider", "openai") != "openai":
            return None
    return _login(env)


CODEX = Preset(
    name="codex",
    install="npm install -g @openai/codex",
    reader=CodexReader,
    billing=_billing,
    settings=lambda env: (_folder(env),),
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
    folder_flag="--add-dir",
    markers=(
        "CODEX_CI",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
    ),
)
