"""Adding up model requests, and estimating their cost where the agent gives none."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from shearpin.core.usage import Usage

MAX_OPEN = 64
"""Requests whose figures may still grow. Sub-agents run several at once."""
MAX_REMEMBERED = 4096
"""Older requests that are still known if they are reported again."""
LOCAL_PROVIDERS = ("ollama", "ollama_chat", "lmstudio", "lm_studio", "llama.cpp", "hosted_vllm")


@dataclass(frozen=True)
class ModelRequest:
    """One call of a model. No token is in two buckets."""

    model: str
    fresh: int
    cache_read: int
    cache_write: int
    output: int
    cost: float | None = None
    """USD, where the agent gives it."""

    @property
    def buckets(self) -> tuple[int, ...]:
        return self.fresh, self.cache_read, self.cache_write, self.output

    @property
    def tokens(self) -> int:
        return sum(self.buckets)


class UsageMeter:
    """Each request is priced by itself, because a long one has a higher rate."""

    def __init__(self, provider: str | None = None) -> None:
        """With no provider, a model is named as in `anthropic/claude-sonnet-4-5`."""
        self._provider = provider
        self._open: dict[str, ModelRequest] = {}
        self._closed = Usage()
        self._closed_keys: deque[int] = deque(maxlen=MAX_REMEMBERED)
        self._sums = [0, 0, 0, 0]

    def get(self, key: str) -> ModelRequest | None:
        return self._open.get(key)

    def record(self, key: str, request: ModelRequest) -> None:
        """Count a request. One that is reported again counts once, at its highest."""
        known = self._open.get(key) or ModelRequest("", 0, 0, 0, 0)
        if request.tokens <= known.tokens or hash(key) in self._closed_keys:
            return
        self._open[key] = request
        changes = zip(self._sums, request.buckets, known.buckets, strict=True)
        self._sums = [whole + new - old for whole, new, old in changes]
        if len(self._open) > MAX_OPEN:
            oldest = next(iter(self._open))
            self._closed_keys.append(hash(oldest))
            self._closed = total(self._closed, _estimate(self._open.pop(oldest), self._provider))

    def reach(self, running_total: ModelRequest) -> None:
        """Count whatever a running total has grown by as one request."""
        fresh, cache_read, cache_write, output = (
            max(new - old, 0) for new, old in zip(running_total.buckets, self._sums, strict=True)
        )
        self.record(
            str(self._sums), ModelRequest(running_total.model, fresh, cache_read, cache_write, output)
        )

    def usage(self) -> Usage:
        return total(self._closed, *(_estimate(request, self._provider) for request in self._open.values()))


def total(*parts: Usage) -> Usage:
    """The sum, whose cost is unknown if any tokens had no price: a part must not pass for the whole."""
    whole = sum(parts, Usage())
    return Usage(tokens=whole.tokens) if any(part.tokens and part.cost is None for part in parts) else whole


@lru_cache(maxsize=2 * MAX_OPEN)
def _estimate(request: ModelRequest, provider: str | None) -> Usage:
    if request.cost is not None:
        return Usage(tokens=request.tokens, cost=request.cost)
    # Imported here because it is slow to load. Its table is bundled, and nothing is fetched.
    import genai_prices

    buckets = genai_prices.Usage(
        input_tokens=request.tokens - request.output,
        cache_read_tokens=request.cache_read,
        cache_write_tokens=request.cache_write,
        output_tokens=request.output,
    )
    for source, model in _listings(provider, request.model):
        try:
            price = genai_prices.calc_price(buckets, model, provider_id=source)
        except (LookupError, ValueError):
            continue
        return Usage(tokens=request.tokens, cost=float(price.total_price), estimated=True)
    return Usage(tokens=request.tokens)


def _listings(provider: str | None, model: str) -> Iterator[tuple[str | None, str]]:
    """Where to look for a price. A gateway is taken to charge what the model's maker does."""
    prefix, _, name = model.partition("/")
    if provider:
        yield provider, model
    elif prefix in LOCAL_PROVIDERS:
        return
    else:
        yield prefix, name
        yield None, model.rpartition("/")[2]
    if predecessor := _latest_of_claude_family(model):
        yield "anthropic", predecessor


def _latest_of_claude_family(model: str) -> str | None:
    """Claude Code's default model is often newer than the price table, and `max_cost` must still cut its turn."""
    from genai_prices.data_snapshot import get_snapshot

    if not (family := re.search(r"claude-[a-z]+-(?=\d)", model)):
        return None
    anthropic = next(provider for provider in get_snapshot().providers if provider.id == "anthropic")
    relatives = [known.id for known in anthropic.models if known.id.startswith(family[0])]
    return max(relatives, key=lambda name: [int(part) for part in re.findall(r"\d+", name)], default=None)
