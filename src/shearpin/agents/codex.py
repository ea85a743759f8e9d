"""Codex."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shearpin.agents.fields import Fields
from shearpin.agents.meter import Meter, Request
from shearpin.agents.output import Events
from shearpin.agents.preset import Preset, SandboxTrial
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import Reader
from shearpin.core.usage import Usage
from shearpin.system.files import read_untrusted

# Its errors have no codes, only words. The first retry after a 401 is fair: it may renew a token.
_LOGGED_OUT = re.compile(
    r"(Reconnecting\.\.\. [2-9]/\d+ \()?unexpected status 401|Your access token could not be"
)
_TEMPORARY = re.compile(
    r"status:? (408|429|5\d\d)|(usage|rate) limit|high demand|at capacity|overloaded|disconnected|timed out"
    r"|connection|incomplete response",
    re.IGNORECASE,
)
_SHELL_WRAPPER = re.compile(r"""\S*sh -l?c (['"]?)(.*)\1""", re.DOTALL)
_THREAD = re.compile(r"[\w-]{1,64}")
# In the order of `Request`, but the first bucket includes the next two.
BUCKETS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
MAX_READ = 8 * 2**20
"""Bytes of the rollout read at one time, so that a huge one cannot hold up a stop."""


class CodexReader(Reader):
    program = "codex"
    login = "Run `codex login`, or set a valid CODEX_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        home = turn.env.get("HOME") or os.path.expanduser("~")
        self._home = Path(turn.env.get("CODEX_HOME") or Path(home, ".codex"))
        self._rollout: Rollout | None = None
        self._meter = Meter("openai")
        self._counted = [0] * len(BUCKETS)
        self._model = ""
        self._subscription = False

    def usage(self) -> Usage:
        self._follow_rollout()
        return self._meter.usage() + Usage(subscription=self._subscription)

    def _read(self, event: Fields) -> None:
        match event.text("type"):
            case "thread.started" if _THREAD.fullmatch(event.text("thread_id")):
                self._rollout = Rollout(self._home, event.text("thread_id"))
            case "turn.started":
                self._do("Thinking")
            case "item.started" | "item.completed":
                self._item(event["item"])
            case "error" if _LOGGED_OUT.match(event.text("message")):
                self._cannot_log_in()
            case "error":
                self._do(event.text("message").partition(" (")[0])
            case "turn.failed":
                self._turn_failed(event["error"].text("message"))
            case "turn.completed":
                self._follow_rollout()
                self._count(event["usage"])

    def _item(self, item: Fields) -> None:
        # An item of type "error" is only a warning.
        self._answered |= item.text("type") != "error"
        match item.text("type"):
            case "agent_message":
                self._say(item.text("text"))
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
        self._fail(cause, temporary=bool(_TEMPORARY.search(cause)))

    def _follow_rollout(self) -> None:
        for record in self._rollout.news() if self._rollout else ():
            payload = record["payload"]
            match record.text("type"):
                case "session_meta":
                    self._subscription = payload.text("model_provider") == "openai" and self._has_plan()
                case "turn_context":
                    self._model = payload.text("model")
                case "token_usage_record":
                    self._count(payload["thread_token_usage"])
                case "event_msg":
                    # The same total, only after the tools have run. Older versions write nothing else.
                    self._count(payload["info"]["total_token_usage"])

    def _count(self, running_total: Fields) -> None:
        """Count whatever the total has grown by as one request."""
        now = [
            max(running_total.count(name) or 0, old) for name, old in zip(BUCKETS, self._counted, strict=True)
        ]
        if now == self._counted:
            return
        sent, cache_read, cache_write, output = (
            new - old for new, old in zip(now, self._counted, strict=True)
        )
        fresh = max(sent - cache_read - cache_write, 0)
        self._meter.record(str(now), Request(self._model, fresh, cache_read, cache_write, output))
        self._counted = now
        self._answered = True

    def _has_plan(self) -> bool:
        auth = Fields.parse(read_untrusted(self._home / "auth.json", 2**16))
        has_key = self._turn.env.get("CODEX_API_KEY") or auth.text("OPENAI_API_KEY")
        return bool(auth["tokens"]) and not has_key


class Rollout:
    """The log that Codex keeps of a thread. Nothing else shows the spend of a live, failed or killed turn."""

    def __init__(self, home: Path, thread: str) -> None:
        self._home, self._thread = home, thread
        self._path: Path | None = None
        self._offset = 0
        self._events = Events()

    def news(self) -> Iterator[Fields]:
        """The records written since the last call."""
        try:
            self._path = self._path or self._find()
            if not self._path or not self._path.is_file():
                return iter(())
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                data = file.read(MAX_READ)
        except OSError:
            return iter(())
        self._offset += len(data)
        return self._events.add(data)

    def _find(self) -> Path | None:
        # A folder for each day. Only the last few are searched, as there may be years of them.
        days = sorted(self._home.glob("sessions/*/*/*"))[-3:]
        return next((path for day in days for path in day.glob(f"rollout-*-{self._thread}.jsonl")), None)


CODEX = Preset(
    name="codex",
    install="npm install -g @openai/codex",
    reader=CodexReader,
    # A login shell resets PATH on some systems, and loses the workspace's virtual environment.
    flags=("exec", "--json", "--config=allow_login_shell=false"),
    confinement=("--sandbox=workspace-write", '--config=approval_policy="never"'),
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
