"""This module adds up an agent's model requests, and estimates their cost if the agent reports none."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from shearpin.core.usage import Usage

MAX_OPEN = 64
"""This many recent requests stay open, which means that a later report may raise their token counts.

More than one must stay open, because sub-agents run several requests at once.
"""
MAX_REMEMBERED = 4096
"""This many older requests are remembered, so that they do not count twice if they are reported again."""
LOCAL_PROVIDERS = ("ollama", "ollama_chat", "lmstudio", "lm_studio", "llama.cpp", "hosted_vllm")


@dataclass(frozen=True)
class ModelRequest:
    """The tokens of one call of a model. Each token is counted in only one of the four buckets."""

    model: str
    uncached_input: int
    """The input tokens that were neither read from the cache nor written to it."""
    cache_read: int
    cache_write: int
    output: int
    cost: float | None = None
    """The cost in USD, if the agent reports it."""

    @property
    def buckets(self) -> tuple[int, ...]:
        return self.uncached_input, self.cache_read, self.cache_write, self.output

    @property
    def tokens(self) -> int:
        return sum(self.buckets)


class UsageMeter:
    """Adds up requests. Each is priced separately, because a long request has a higher rate."""

    def __init__(self, provider: str | None = None) -> None:
        """With no provider, each model's name must include one, as in `anthropic/claude-sonnet-4-5`."""
        self._provider = provider
        self._open: dict[str, ModelRequest] = {}
        """The recent requests, whose figures may still grow."""
        self._closed = Usage()
        """The total of all older requests."""
        self._closed_key_hashes: deque[int] = deque(maxlen=MAX_REMEMBERED)
        self._sums = [0, 0, 0, 0]
        """The total of each of the four buckets, over all requests."""

    def get(self, key: str) -> ModelRequest | None:
        return self._open.get(key)

    def record(self, key: str, request: ModelRequest) -> None:
        """Count a request. If the same key is reported again, the request counts once, with its highest figures."""
        known = self._open.get(key) or ModelRequest(
            model="", uncached_input=0, cache_read=0, cache_write=0, output=0
        )
        if request.tokens <= known.tokens or hash(key) in self._closed_key_hashes:
            return
        self._open[key] = request
        changes = zip(self._sums, request.buckets, known.buckets, strict=True)
        self._sums = [whole + new - old for whole, new, old in changes]
        if len(self._open) > MAX_OPEN:
            oldest = next(iter(self._open))
            self._closed_key_hashes.append(hash(oldest))
            self._closed = sum_usage(self._closed, _estimate(self._open.pop(oldest), self._provider))

    def record_running_total(self, running_total: ModelRequest) -> None:
        """Count the growth of a running total as one request."""
        fresh, cache_read, cache_write, output = (
            max(new - old, 0) for new, old in zip(running_total.buckets, self._sums, strict=True)
        )
        # The totals so far serve as the request's key, since they differ for every request.
        self.record(
            str(self._sums), ModelRequest(running_total.model, fresh, cache_read, cache_write, output)
        )

    def usage(self) -> Usage:
        return sum_usage(
            self._closed, *(_estimate(request, self._provider) for request in self._open.values())
        )


def sum_usage(*parts: Usage) -> Usage:
    """Return the sum. Its cost is unknown if any tokens had no price, because a partial cost would look complete."""
    whole = sum(parts, Usage())
    if any(part.tokens and part.cost is None for part in parts):
        return Usage(tokens=whole.tokens)
    return whole


@lru_cache(maxsize=2 * MAX_OPEN)
def _estimate(request: ModelRequest, provider: str | None) -> Usage:
    if request.cost is not None:
        return Usage(tokens=request.tokens, cost=request.cost)
    # genai_prices is imported here because it is slow to load. Its table is bundled, so nothing is fetched.
    import genai_prices

    buckets = genai_prices.Usage(
        input_tokens=request.tokens - request.output,
        cache_read_tokens=request.cache_read,
        cache_write_tokens=request.cache_write,
        output_tokens=request.output,
    )
    for source, model in _list_price_sources(provider, request.model):
        try:
            price = genai_prices.calc_price(buckets, model, provider_id=source)
        except (LookupError, ValueError):
            continue
        return Usage(tokens=request.tokens, cost=float(price.total_price), estimated=True)
    return Usage(tokens=request.tokens)


def _list_price_sources(provider: str | None, model: str) -> Iterator[tuple[str | None, str]]:
    """Yield the pairs of provider and model name under which to look for a price, the best first.

    A gateway, which resells other companies' models, is assumed to charge the same as the model's maker.
    """
    prefix, _, name = model.partition("/")
    if provider:
        yield provider, model
    elif prefix in LOCAL_PROVIDERS:
        return
    else:
        yield prefix, name
        yield None, model.rpartition("/")[2]
    if predecessor := _find_latest_of_claude_family(model):
        yield "anthropic", predecessor


def _find_latest_of_claude_family(model: str) -> str | None:
    """Return the newest model of the same Claude family in the price table.

    Claude Code's default model is often newer than the table, and `max_cost` must still be able to end
    its turn.
    """
    from genai_prices.data_snapshot import get_snapshot

    family = re.search(r"claude-[a-z]+-(?=\d)", model)
    if not family:
        return None
    anthropic = next(provider for provider in get_snapshot().providers if provider.id == "anthropic")
    relatives = [known.id for known in anthropic.models if known.id.startswith(family[0])]
    return max(relatives, key=lambda name: [int(part) for part in re.findall(r"\d+", name)], default=None)
