"""This module collects the spend that an agent reports over the Agent Client Protocol (ACP).

The protocol makes all such reports optional.
"""

from acp import schema

from shearpin.agents.child_events import emit_event, emit_spend
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents.record import Dialect


class AcpSpend:
    def __init__(self, dialect: Dialect) -> None:
        self._counting = dialect.counting
        """What this agent's token figures cover: the "session", the "last request", or a scheme of its own."""
        self._usage = Usage()
        self._requests = 0

    def read_message(self, chunk: schema.AgentMessageChunk) -> None:
        """Count the tokens of one request, which Qwen Code sends with an empty piece of its message."""
        tokens = JsonObject(chunk.field_meta)["usage"].count("totalTokens")
        if tokens and self._counting == "qwen":
            self._usage += Usage(tokens=tokens)
            emit_spend(self._usage)

    def update(self, update: schema.UsageUpdate) -> None:
        # `used` is the size of the context, which is normally not a spend. Gemini CLI sends it once for each
        # request, so for Gemini CLI the sum is the number of tokens spent.
        if self._counting == "gemini":
            self._requests += 1
            self._usage += Usage(tokens=update.used)
        # Ignore a cost of 0, which agents report for a model whose price they do not know.
        if update.cost and update.cost.currency.upper() == "USD" and update.cost.amount > 0:
            self._usage = Usage(tokens=self._usage.tokens, cost=update.cost.amount)
        emit_spend(self._usage)

    def close(self, response: schema.PromptResponse) -> None:
        used = response.usage
        if used and used.total_tokens and self._counting == "gemini":
            self._usage = self._read_gemini_usage(used, JsonObject(response.field_meta))
        elif used and used.total_tokens and self._counting == "session":
            self._usage = Usage(tokens=used.total_tokens, cost=self._usage.cost)
        elif self._usage.tokens is None:
            unknown = "its tokens" if self._usage.cost else "its tokens or its cost"
            emit_event(
                "warning",
                f"the ACP agent does not report {unknown} for a whole turn, so no limit counts them",
            )
        emit_spend(self._usage)

    def _read_gemini_usage(self, used: schema.Usage, meta: JsonObject) -> Usage:
        """Convert Gemini CLI's figures.

        Its input count includes cached tokens, its total leaves out thinking, and it gives no cost.
        """
        cached, output = used.cached_read_tokens or 0, used.output_tokens + (used.thought_tokens or 0)
        tokens, models = used.input_tokens + output, meta["quota"].objects("model_usage")
        if len(models) != 1:
            return Usage(tokens=tokens)
        # Price the turn as several requests of the mean size. As a single request, it would get the rate for
        # a long context.
        count, meter = max(self._requests, 1), UsageMeter("google")
        mean_request = ModelRequest(
            models[0].text("model"),
            uncached_input=max(used.input_tokens - cached, 0) // count,
            cache_read=cached // count,
            cache_write=0,
            output=output // count,
        )
        meter.record("mean", mean_request)
        cost = meter.usage().cost
        if cost is None:
            return Usage(tokens=tokens)
        return Usage(tokens=tokens, cost=cost * count, estimated=True)
