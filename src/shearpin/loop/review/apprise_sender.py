"""This module sends notifications with the Apprise library.

Apprise runs in a subprocess, which is this same file run as a script. A subprocess can be killed when it
takes too long, and Apprise's logs, which quote the secret URLs, stay inside it.
"""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

TIME_LIMIT = 15.0
"""The limit in seconds for all of the destinations together."""


class AppriseMessage(NamedTuple):
    url: str
    title: str
    body: str


def send(messages: Sequence[AppriseMessage]) -> list[str]:
    """Send the messages. For each one, return the reason why it did not arrive, or "" if it did."""
    if not messages:
        return []
    # The URLs go on standard input, so that they do not show in `ps`. `-P` and the working folder keep the
    # project's own modules from being imported in place of Apprise's.
    job = json.dumps(messages).encode()
    argv = [sys.executable, "-P", __file__]
    try:
        output = subprocess.run(
            argv, input=job, capture_output=True, timeout=TIME_LIMIT, cwd=Path("/")
        ).stdout
        default_reason = "Apprise failed"
    except subprocess.TimeoutExpired as timeout:
        output = timeout.stdout or b""
        default_reason = f"there was no answer in {TIME_LIMIT:g} seconds"
    # Pick out the `result N: REASON` lines that `_main` prints, because an Apprise plug-in may print lines too.
    results = {int(number): why.decode() for number, why in re.findall(rb"(?m)^result (\d+): (.*)\n", output)}
    return [results.get(number, default_reason) for number in range(len(messages))]


def _main() -> None:
    import apprise

    messages = [AppriseMessage(*fields) for fields in json.load(sys.stdin)]
    # Create the services before the threads start, because Apprise loads its plug-ins on first use. If
    # Apprise does not know an HTTP address, retry it with Apprise's scheme for a JSON webhook, `json://` or `jsons://`.
    services = [
        apprise.Apprise(url) or apprise.Apprise(re.sub("^http", "json", url)) for url, _, _ in messages
    ]

    def attempt(number: int) -> str:
        service, (_, title, body) = services[number], messages[number]
        if not len(service):
            return "Apprise does not know that kind of URL"
        if not service.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT):
            return "the service refused it, or could not be reached"
        return ""

    with ThreadPoolExecutor(len(services)) as pool:
        numbers = {pool.submit(attempt, number): number for number in range(len(services))}
        for future in as_completed(numbers):
            print(f"result {numbers[future]}: {future.result()}", flush=True)


if __name__ == "__main__":
    _main()
