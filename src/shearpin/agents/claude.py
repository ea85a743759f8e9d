"""Claude Code."""

from dataclasses import replace

from shearpin.agents.fields import Fields
from shearpin.agents.meter import Meter, Request, total
from shearpin.agents.preset import Preset
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import Reader
from shearpin.core.usage import Usage

# In the order of `Request`.
MESSAGE_BUCKETS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
RESULT_BUCKETS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
TOOL_SUBJECTS = ("file_path", "notebook_path", "command", "pattern", "url", "query", "description")
LASTING_REFUSALS = (400, 402, 403, 404)


class ClaudeReader(Reader):
    program = "claude"
    login = "Run `claude auth login`, or set a valid ANTHROPIC_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._billed = Usage()
        self._unbilled = Meter("anthropic")
        self._streaming = ""
        self._has_key = False
        self._on_plan = False

    def usage(self) -> Usage:
        subscription = Usage(subscription=self._on_plan and not self._has_key)
        return total(self._billed, self._unbilled.usage()) + subscription

    def _read(self, event: Fields) -> None:
        match event.text("type"), event.text("subtype"):
            case "system", "init":
                self._has_key = event.text("apiKeySource") != "none"
            case "rate_limit_event", _:
                # Having no key proves little: nor do gateways and cloud providers. Only a plan has a quota.
                self._on_plan = not event["rate_limit_info"].flag("isUsingOverage")
            case "system", "api_retry":
                self._retry(event)
            case "stream_event", _:
                self._partial(event["event"])
            case "assistant", _ if event["message"].text("model") == "<synthetic>":
                self._api_error(event)
            case "assistant", _:
                self._message(event["message"])
            case "result", _:
                self._result(event)

    def _retry(self, event: Fields) -> None:
        self._do("Retrying:", event.text("error").replace("_", " "))
        # It would retry for three minutes. The first retry is fair, since it renews an expired token.
        if event.text("error") == "authentication_failed" and (event.count("attempt") or 0) > 1:
            self._cannot_log_in()

    def _api_error(self, event: Fields) -> None:
        if event.text("error") == "authentication_failed":
            self._cannot_log_in()
        elif event.text("error"):
            cause = " ".join(block.text("text") for block in event["message"].each("content"))
            self._fail(cause, temporary=event.count("api_error_status") not in LASTING_REFUSALS)

    def _partial(self, event: Fields) -> None:
        if event.text("type") == "message_start":
            self._streaming = event["message"].text("id")
            self._do("Thinking")
            self._message(event["message"])
        elif event.text("type") == "message_delta" and (request := self._unbilled.get(self._streaming)):
            self._unbilled.record(self._streaming, _revised(request, event["usage"]))

    def _message(self, message: Fields) -> None:
        self._answered = True
        # Each block of a message is an event, and repeats the usage that the message started with.
        request = _revised(Request(message.text("model"), 0, 0, 0, 0), message["usage"])
        self._unbilled.record(message.text("id"), request)
        for block in message.each("content"):
            if block.text("type") == "text":
                self._say(block.text("text"))
            elif block.text("type") == "tool_use":
                self._do(block.text("name"), next(filter(None, map(block["input"].text, TOOL_SUBJECTS)), ""))

    def _result(self, event: Fields) -> None:
        # Unlike `usage`, this covers sub-agents, side requests and the request that broke a limit.
        models = event["modelUsage"]
        tokens = sum(models[name].count(bucket) or 0 for name in models.names() for bucket in RESULT_BUCKETS)
        # After a crash the result can be empty, whatever was spent.
        if tokens >= (self.usage().tokens or 1):
            self._billed = Usage(tokens=tokens, cost=event.cost("total_cost_usd"))
            self._unbilled = Meter("anthropic")


def _revised(request: Request, usage: Fields) -> Request:
    fresh, cache_read, cache_write, output = (usage.count(bucket) for bucket in MESSAGE_BUCKETS)
    return replace(
        request,
        fresh=fresh or request.fresh,
        cache_read=cache_read or request.cache_read,
        cache_write=cache_write or request.cache_write,
        output=output or request.output,
    )


CLAUDE = Preset(
    name="claude",
    install="npm install -g @anthropic-ai/claude-code",
    reader=ClaudeReader,
    # Only partial messages tell the output tokens before the turn ends.
    flags=("--print", "--output-format=stream-json", "--verbose", "--include-partial-messages"),
    confinement=("--permission-mode=acceptEdits", "--allowedTools=Bash"),
    confinement_flags=("--permission-mode", "--dangerously-skip-permissions"),
    folder_flag="--add-dir",
    # Its memory would carry a reverted turn's conclusions into the next.
    env={"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},
    markers=(
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
        "CLAUDE_EFFORT",
        "CLAUDE_PID",
    ),
)
