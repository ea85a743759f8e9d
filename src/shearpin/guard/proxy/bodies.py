"""This module reads the bodies of requests, with one size limit for each and another for all of them together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

LIMIT = 32_000_000
"""The most bytes allowed in one body, after decompression."""
_TOTAL_LIMIT = 4 * LIMIT
_READ_TIMEOUT_SECONDS = 120
_TOO_LARGE = f"the request's body is over the limit of {LIMIT // 1_000_000} MB"


class UnreadableBody(Exception):
    def __init__(self, status: int, why: str) -> None:
        self.status, self.why = status, why


class BodyReader:
    def __init__(self) -> None:
        self._bytes_in_use = 0

    @asynccontextmanager
    async def read_body(self, http: web.BaseRequest) -> AsyncIterator[bytearray]:
        """Yield a request's body. Its size counts toward the total limit until the context closes."""
        body = bytearray()
        try:
            await self._read(http, body)
        except BaseException:
            self._bytes_in_use -= len(body)
            raise
        # Note the size now, because the caller may empty the body.
        size = len(body)
        try:
            yield body
        finally:
            self._bytes_in_use -= size

    async def _read(self, http: web.BaseRequest, body: bytearray) -> None:
        if (http.content_length or 0) > LIMIT:
            raise UnreadableBody(413, _TOO_LARGE)
        if http.headers.get("Expect", "").lower() == "100-continue" and http.transport:
            http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        try:
            async with asyncio.timeout(_READ_TIMEOUT_SECONDS):
                async for data in http.content.iter_any():
                    body += data
                    self._bytes_in_use += len(data)
                    if len(body) > LIMIT:
                        raise UnreadableBody(413, _TOO_LARGE)
                    if self._bytes_in_use > _TOTAL_LIMIT:
                        raise UnreadableBody(
                            413, f"the requests in flight are over {_TOTAL_LIMIT // 1_000_000} MB"
                        )
        except (TimeoutError, web.RequestPayloadError, HttpProcessingError):
            raise UnreadableBody(
                400, "the request's body did not arrive whole, or cannot be decoded"
            ) from None
