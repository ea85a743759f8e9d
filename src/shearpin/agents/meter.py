"""Adding up model requests, and estimating their cost where the agent gives none."""

from dataclasses import dataclass
from functools import lru_cache

from shearpin.core.usage import Usage

MAX_OPEN = 64
"""Requests whose figures may still grow. Sub-agents run several at once."""


@dataclass(frozen=True)
class Request:
    """One call of a model. No token is in two buckets."""

    model: str
    fresh: int
    cache_read: int
    cache_write: int
    output: int

    @property
    def tokens(self) -> int:
        return self.fresh + self.cache_read + self.cache_write + self.output


class Meter:
    """Each request is priced by itself, because a long one has a higher rate."""

    def __init__(self, provider: str) -> None:
        self._provider = provider
        self._open: dict[str, Request] = {}
        self._closed = Usage()

    def get(self, key: str) -> Request | None:
        return self._open.get(key)

    def record(self, key: str, request: Request) -> None:
        """Count a request. One that is reported again counts once, at its highest."""
        known = self._open.get(key)
        if request.tokens > (known.tokens if known else 0):
            self._open[key] = request
        if len(self._open) > MAX_OPEN:
            oldest = self._open.pop(next(iter(self._open)))
            self._closed = total(self._closed, _estimate(oldest, self._provider))

    def usage(self) -> Usage:
        return total(self._closed, *(_estimate(request, self._provider) for request in self._open.values()))


def total(*parts: Usage) -> Usage:
    """The sum, whose cost is unknown if any tokens had no price: a part must not pass for the whole."""
    whole = sum(parts, Usage())
    return Usage(tokens=whole.tokens) if any(part.tokens and part.cost is None for part in parts) else whole


@lru_cache(maxsize=2 * MAX_OPEN)
def _estimate(request: Request, provider: str) -> Usage:
    # Imported here because it is slow to load. Its table is bundled, and nothing is fetched.
    import genai_prices

    buckets = genai_prices.Usage(
        input_tokens=request.tokens - request.output,
        cache_read_tokens=request.cache_read,
        cache_write_tokens=request.cache_write,
        output_tokens=request.output,
    )
    try:
        price = genai_prices.calc_price(buckets, request.model, provider_id=provider)
    except (LookupError, ValueError):
        return Usage(tokens=request.tokens)
    return Usage(tokens=request.tokens, cost=float(price.total_price), estimated=True)
