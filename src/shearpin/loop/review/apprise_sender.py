"""Sending through Apprise, in a process of its own: that can be cut short, and its logs, which quote URLs, stay in it."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

TIME_LIMIT = 15.0
"""Seconds for all of the destinations together."""


class AppriseMessage(NamedTuple):
    url: str
    title: str
    body: str


def send(messages: Sequence[AppriseMessage]) -> list[str]:
    """For each, why it did not arrive, or ""."""
    if not messages:
        return []
    job = json.dumps(messages).encode()
    try:
        # Away from the project, whose modules must not stand in for Apprise's. No URL shows in `ps`.
        argv = [sys.executable, "-P", __file__]
        said = subprocess.run(argv, input=job, capture_output=True, timeout=TIME_LIMIT, cwd=Path("/")).stdout
        silence = "Apprise failed"
    except subprocess.TimeoutExpired as cut:
        said, silence = cut.stdout or b"", f"there was no answer in {TIME_LIMIT:g} seconds"
    # A plugin may print too.
    results = {int(number): why.decode() for number, why in re.findall(rb"(?m)^result (\d+): (.*)\n", said)}
    return [results.get(number, silence) for number in range(len(messages))]


def _main() -> None:
    import apprise

    messages = [AppriseMessage(*each) for each in json.load(sys.stdin)]
    # One after another, since Apprise loads its plugins on first use. A webhook that it does not know gets JSON.
    services = [
        apprise.Apprise(url) or apprise.Apprise(re.sub("^http", "json", url)) for url, _, _ in messages
    ]

    def attempt(number: int) -> str:
        service, (_, title, body) = services[number], messages[number]
        if not len(service):
            return "Apprise does not know that kind of URL"
        sent = service.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT)
        return "" if sent else "the service refused it, or could not be reached"

    with ThreadPoolExecutor(len(services)) as pool:
        numbers = {pool.submit(attempt, number): number for number in range(len(services))}
        for done in as_completed(numbers):
            print(f"result {numbers[done]}: {done.result()}", flush=True)


if __name__ == "__main__":
    _main()
