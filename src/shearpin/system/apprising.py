"""Sending through Apprise, in a process of its own: that can be cut short, and its logs, which quote URLs, stay in it."""

import json
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

TIME_LIMIT = 15.0
"""Seconds for all of the destinations together."""


def send(urls: Sequence[str], title: str, body: str) -> list[str | None]:
    """For each URL, why the message did not arrive, or None."""
    job = json.dumps([list(urls), title, body]).encode()
    try:
        # Away from the project, whose modules must not stand in for Apprise's. No URL shows in `ps`.
        argv = [sys.executable, "-P", __file__]
        said = subprocess.run(argv, input=job, capture_output=True, timeout=TIME_LIMIT, cwd=Path("/")).stdout
        silence = "Apprise failed"
    except subprocess.TimeoutExpired as cut:
        said, silence = cut.stdout or b"", f"there was no answer in {TIME_LIMIT:g} seconds"
    results = dict(json.loads(line) for line in said.splitlines() if line.startswith(b"["))
    return [results.get(number, silence) for number in range(len(urls))]


def _main() -> None:
    import apprise

    urls, title, body = json.load(sys.stdin)
    # One after another, since Apprise loads its plugins on first use.
    services = [apprise.Apprise(url) for url in urls]

    def attempt(service: apprise.Apprise) -> str | None:
        if not len(service):
            return "Apprise does not know that kind of URL"
        sent = service.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT)
        return None if sent else "the service refused it, or could not be reached"

    with ThreadPoolExecutor(len(services)) as pool:
        numbers = {pool.submit(attempt, service): number for number, service in enumerate(services)}
        for done in as_completed(numbers):
            print(json.dumps([numbers[done], done.result()]), flush=True)


if __name__ == "__main__":
    _main()
